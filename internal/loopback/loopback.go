// Package loopback says which hosts are this machine, and so may be sent secrets without TLS.
package loopback

import "net/netip"

// Host reports whether a name or address, without a port, is loopback. No name but localhost is: DNS could say otherwise later.
func Host(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
