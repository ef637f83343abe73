package config

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// HTTPClient is shared, so that sessions in one process share connections.
var HTTPClient = &http.Client{
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 64,
		ForceAttemptHTTP2:   true,
	},
	// The conversation goes to the configured address and nowhere else.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ParseEndpoint takes only an http or https address.
func ParseEndpoint(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an http or https address", address)
	}
	return u, nil
}

// SameEndpoint reports whether two base URLs are of one API, which people write with and without /v1.
func SameEndpoint(a, b string) bool {
	bare := func(address string) string { return strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/v1") }
	return bare(a) == bare(b)
}
