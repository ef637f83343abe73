package webfetch

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// standIn is set aside for documentation. The tests' dialer takes it for their own server, and dials nothing else.
const standIn = "203.0.113.7"

func TestFetch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/missing":
			http.Error(w, "no such page", http.StatusNotFound)
		case "/latin":
			w.Header().Set("Content-Type", "text/plain; charset=iso-8859-1")
		}
		_, _ = io.WriteString(w, map[string]string{
			"/": "home", "/latin": "caf\xe9", "/binary": "a\x00", "/huge": strings.Repeat("x", maxBody+1),
			"/long": strings.Repeat("é", pageChars) + "end",
			"/page": `<html><script>x()</script><nav>Menu</nav><h1>A &amp; <b>B</b></h1><ul><li><p>See <a href="/b">this</a>.</ul>` +
				"<pre>if a:\n  b</pre><table><tr><td>1<td>2</table>",
		}[r.URL.Path])
	}))
	defer server.Close()
	own := server.Listener.Addr().String()
	_, port, _ := net.SplitHostPort(own)
	var lookUps atomic.Int32
	f := &Fetcher{
		timeout: time.Minute, allowed: func(host string) bool { return host != "asked.test" },
		lookUp: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			public, local := netip.MustParseAddr(standIn), netip.MustParseAddr("127.0.0.1")
			switch {
			case host == "inner.test", host == "rebinding.test" && lookUps.Add(1) > 1:
				return []netip.Addr{local}, nil
			case host == "both.test":
				return []netip.Addr{public, local}, nil
			}
			return []netip.Addr{public}, nil
		},
		dial: func(_ context.Context, network, address string) (net.Conn, error) {
			if address != standIn+":80" {
				t.Errorf("%s would have been dialled", address)
				return nil, errors.New("not dialled")
			}
			return net.Dial(network, own)
		},
	}
	const refused = "FETCH_PRIVATE_ADDRESS"
	for address, want := range map[string]string{
		"http://a.test/page":                          "^# A & B\n- See this <http://a.test/b>.\n```\nif a:\n  b\n```\n1 \\| 2$",
		"http://a.test/latin":                         "^café$",
		"http://a.test/long":                          "é\n.*offset 12000",
		"http://a.test/missing":                       "no such page.*404",
		"http://a.test/binary":                        "not text",
		"http://a.test/huge":                          "over 5 MiB",
		"http://a.test/loop":                          "over 5 redirects",
		"http://a.test/?to=http://b.test/":            "^home$",
		"http://asked.test/?to=/":                     "^home$",
		"http://a.test/?to=http://ASKED.test./":       "FETCH_REDIRECTED.*ASKED.test",
		"http://a.test/?to=file:///f":                 "FETCH_FAILED.*unsupported",
		"file:///f":                                   "INVALID_ARGS",
		"http://me:pw@a.test/":                        "INVALID_ARGS",
		server.URL:                                    refused,
		"http://inner.test:" + port:                   refused,
		"http://both.test":                            refused,
		"http://a.test/?to=" + server.URL:             refused,
		"http://a.test/?to=http://inner.test:" + port: refused,
		"http://rebinding.test/?to=/":                 refused,
		"http://[::ffff:127.0.0.1]:" + port + "/":     refused,
	} {
		result, err := f.fetch(t.Context(), nil, arguments{URL: address})
		if err != nil {
			result.Text += err.Error()
		}
		if !regexp.MustCompile("(?s)" + want).MatchString(result.Text) {
			t.Errorf("%s gave %.300q", address, result.Text)
		}
	}
	if result, _ := f.fetch(t.Context(), nil, arguments{"http://a.test/long", pageChars}); result.Text != "end" {
		t.Errorf("the second page is %.300q", result.Text)
	}
	if _, err := publicDialer.Dial("tcp", own); err == nil || !strings.Contains(err.Error(), refused) {
		t.Errorf("at connect time: %v", err)
	}
}

// TestWhichAddressesArePublic opens no socket.
func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: standIn + " 2001:db8::1 64:ff9b::" + standIn,
		false: "127.1.2.3 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 fd00::1 fe80::1%eth0 fec0::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %v", address, want)
			}
		}
	}
}

func TestRulesSeeTheHostAsItIsLookedUp(t *testing.T) {
	for _, address := range []string{"https://Example.test./a", "http://ｅxample.test:81"} {
		if host := (arguments{URL: address}).Subject().Host; host != "example.test" {
			t.Errorf("%s has the host %q", address, host)
		}
	}
}
