package judge

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"
	"time"
)

func TestMatch(t *testing.T) {
	now, ten := time.Now(), []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	rules := NewRules([]Rule{
		{Hosts: []string{"old.test"}, End: now},
		{Hosts: []string{"*.one.test", "**.any.test", "kex.test", "::1"}, Policy: RequireKeyExchange},
		{Role: Server, Addresses: ten, Ports: []uint16{443}},
		{Addresses: ten, Policy: RequireCNSA2},
	}, RequireAll)
	none, exception, inside := Match{Policy: RequireAll}, Match{Rules: []int{1}, Policy: RequireKeyExchange}, netip.MustParseAddr("::ffff:10.1.1.1")
	for _, test := range []struct {
		Place
		want Match
	}{
		{Place{Role: Client, Host: "old.test"}, none},
		{Place{Role: Client, Host: "A.One.Test."}, exception},
		{Place{Role: Client, Host: "a.b.one.test"}, none},
		{Place{Role: Client, Host: "one.test"}, none},
		{Place{Role: Client, Host: ".one.test"}, none},
		{Place{Role: Client, Host: "a.b.any.test"}, exception},
		{Place{Role: Client, Host: "many.test"}, none},
		{Place{Role: Client, Host: "akex.test"}, none},
		{Place{Role: Client, Host: "\u212Aex.test"}, none},
		{Place{Role: Client, Host: "[0::1]"}, exception},
		{Place{Role: Client}, none},
		{Place{Role: Server, Host: "kex.test"}, none},
		{Place{Role: Server, Address: inside, Port: 443}, Match{Rules: []int{2}}},
		{Place{Role: Client, Address: inside, Port: 443}, Match{Rules: []int{3}, Policy: RequireCNSA2}},
		{Place{Role: Server, AddressUnknown: true}, Match{[]int{2, 3}, true, RequireCNSA2}},
		{Place{Role: Client, Host: "kex.test", AddressUnknown: true}, exception},
		{Place{Role: Client, HostUnknown: true}, Match{[]int{1}, true, RequireAll}},
	} {
		if got := rules.Match(test.Place, now); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%+v: got %+v, want %+v", test.Place, got, test.want)
		}
	}
}

func some[T any](random *rand.Rand, values ...T) (picked []T) {
	for range random.IntN(3) {
		picked = append(picked, values[random.IntN(len(values))])
	}
	return picked
}

func TestTheFilingMissesNoRule(t *testing.T) {
	random, prefix := rand.New(rand.NewPCG(1, 2)), netip.MustParsePrefix
	for range 3000 {
		list := make([]Rule, random.IntN(8))
		for i := range list {
			list[i] = Rule{
				Role: []Role{"", Client, Server}[random.IntN(3)], Hosts: some(random, "a.b.c", "*.b.c", "**.c", "*.c", "b.c"),
				Addresses: some(random, prefix("10.0.0.0/8"), prefix("10.0.0.1/32"), prefix("0.0.0.0/0"), prefix("::/0")), Ports: some[uint16](random, 1, 2),
			}
		}
		place := Place{Role: []Role{Client, Server}[random.IntN(2)], Host: []string{"", "c", "b.c", "a.b.c", "x.a.b.c"}[random.IntN(5)], Port: uint16(random.IntN(3))}
		place.Address, _ = netip.ParseAddr([]string{"", "10.0.0.1", "10.0.0.2", "11.0.0.1", "::1"}[random.IntN(5)])
		place.HostUnknown, place.AddressUnknown = random.IntN(5) == 0, random.IntN(5) == 0
		var want []int
		for i := range list {
			may, certain := list[i].match(&place, time.Time{})
			if may {
				want = append(want, i)
			}
			if certain {
				break
			}
		}
		if got := NewRules(list, Prefer).Match(place, time.Time{}).Rules; !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v at %+v: got %v, want %v", list, place, got, want)
		}
	}
}
