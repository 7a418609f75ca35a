//go:build !linux

package link

import "time"

const timerSlack = 0

func sleepUntil(due time.Time) { time.Sleep(time.Until(due)) }
