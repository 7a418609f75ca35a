// Package dial has the ways to a server that package net lacks: through a proxy, and to each address of a name over UDP.
package dial

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

// Addresses returns those of HOST:PORT, without repeats.
func Addresses(ctx context.Context, network, addr string) (all []netip.AddrPort, err error) {
	host, service, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, network, service)
	if err != nil {
		return nil, err
	}
	found, err := net.DefaultResolver.LookupIPAddr(ctx, cmp.Or(host, "localhost"))
	for _, a := range found {
		ip, _ := netip.AddrFromSlice(a.IP)
		if next := netip.AddrPortFrom(ip.Unmap().WithZone(a.Zone), uint16(port)); !slices.Contains(all, next) {
			all = append(all, next)
		}
	}
	return all, err
}

// headStart is package net's, between the families of addresses.
const headStart = 300 * time.Millisecond

// First tries each address, and begins the next when one fails or has had its head start. It returns the
// result of the first that reports an answer, even a refusal, or else that of the first address.
// Later results go to discard. The context of a try ends when First returns.
func First[T any](ctx context.Context, addrs []netip.AddrPort, try func(context.Context, netip.AddrPort) (result T, answered bool), discard func(T)) T {
	type outcome struct {
		result          T
		answered, first bool
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome, len(addrs))
	var fallback T
	for started, ended := 0, 0; ended < len(addrs); {
		var next <-chan time.Time
		if i := started; i < len(addrs) {
			go func() {
				result, answered := try(ctx, addrs[i])
				outcomes <- outcome{result, answered, i == 0}
			}()
			started, next = i+1, time.After(headStart)
		}
		select {
		case <-next:
		case o := <-outcomes:
			if ended++; o.answered {
				go func() {
					for range started - ended {
						discard((<-outcomes).result)
					}
				}()
				return o.result
			} else if o.first {
				fallback = o.result
			}
		}
	}
	return fallback
}
