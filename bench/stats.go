package bench

import (
	"math"
	"slices"
	"time"
)

func milliseconds(d time.Duration) float64 { return float64(d.Round(time.Microsecond)) / 1e6 }

// median returns the middle value, or the lower of two, or zero of none.
func median[T ~int | ~int64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}

// summarize needs at least one time.
func summarize(times []time.Duration) (l Latency) {
	sorted := slices.Sorted(slices.Values(times))
	l.P50, l.P50Interval = percentile(sorted, 50)
	l.P95, l.P95Interval = percentile(sorted, 95)
	l.P99, l.P99Interval = percentile(sorted, 99)
	return l
}

// percentile returns the value of nearest rank, and a 95% confidence interval.
//
// Times under loss come in clusters, so the interval assumes no distribution:
// the number of samples below the true percentile is binomial, and the ends are
// the samples whose ranks cut 2.5% off each of its tails.
func percentile(sorted []time.Duration, percent int) (float64, Interval) {
	const tail = 0.025
	n, p := len(sorted), float64(percent)/100
	var interval Interval
	atMost := 0.0 // the probability that at most k samples are below
	for k, value := range sorted {
		atMost += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + float64(k)*math.Log(p) + float64(n-k)*math.Log(1-p))
		if atMost <= tail {
			interval.Low = milliseconds(value)
		}
		if atMost >= 1-tail {
			interval.High = milliseconds(value)
			break
		}
	}
	return milliseconds(sorted[(n*percent+99)/100-1]), interval
}

func logFactorial(n int) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}
