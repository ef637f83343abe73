package webfetch

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

// reserved are the ranges, beyond those that netip knows, that lead to no public server.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carriers' NAT, and Tailscale
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/32"), // Teredo and 6to4, which wrap any IPv4 address
	netip.MustParsePrefix("2002::/16"),
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// nat64 is how a network with only IPv6 reaches the IPv4 address in its last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(ip netip.Addr) bool {
	ip = ip.Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	isGlobal := ip.IsGlobalUnicast() && (ip.Is4() || globalIPv6.Contains(ip))
	isReserved := slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(ip) })
	return isGlobal && !ip.IsPrivate() && !isReserved
}

func private(host string) error {
	return sessionlog.Fail("FETCH_PRIVATE_ADDRESS",
		"%s is on this machine or a private network, and only public pages are fetched", host)
}

// connect looks a name up once, and dials the very addresses that it has judged.
// That defeats DNS rebinding, in which a name has a public address when checked and a private one when dialled.
func (f *Fetcher) connect(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	literal, err := netip.ParseAddr(host)
	ips := []netip.Addr{literal}
	if err != nil {
		if ips, err = f.lookUp(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	if len(ips) == 0 || slices.ContainsFunc(ips, func(ip netip.Addr) bool { return !isPublic(ip) }) {
		return nil, private(host)
	}
	var conn net.Conn
	for _, ip := range ips {
		if conn, err = f.dial(ctx, network, net.JoinHostPort(ip.Unmap().String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

// publicDialer judges the address once more as the socket connects. Its timeout leaves time for a name's next address.
var publicDialer = net.Dialer{Timeout: 8 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !isPublic(to.Addr()) {
		return private(address)
	}
	return nil
}}
