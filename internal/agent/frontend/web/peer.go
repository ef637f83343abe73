package web

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// fromAnotherUser reports whether Linux lists the request's connection as opened by a user other than this one or root.
func fromAnotherUser(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the server wrote it
	own := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	from, to := fmt.Sprintf(":%04X", peer.Port()), fmt.Sprintf(":%04X", own.Port)
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // other systems have none
		for line := range strings.Lines(string(text)) {
			const local, remote, uid = 1, 2, 7
			f := strings.Fields(line)
			isThisConnection := len(f) > uid && strings.HasSuffix(f[local], from) && strings.HasSuffix(f[remote], to)
			if isThisConnection && f[uid] != "0" && f[uid] != strconv.Itoa(os.Geteuid()) {
				return true
			}
		}
	}
	return false
}
