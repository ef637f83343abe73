package config

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// HTTPClient is for requests to an endpoint that the user has configured, such as the model's. It is shared, so that
// sessions in one process share connections.
var HTTPClient = &http.Client{
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 64,
		ForceAttemptHTTP2:   true,
	},
	// Redirects are not followed, so that the conversation goes to the configured address and nowhere else.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ParseEndpoint parses a configured address, and refuses any that is not an http or https URL with a host.
func ParseEndpoint(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("%q is not an http or https address", address)
	}
	return u, nil
}

// SameEndpoint reports whether two base URLs name the same API. People write one with and without a final / or /v1.
func SameEndpoint(a, b string) bool { return withoutVersion(a) == withoutVersion(b) }

func withoutVersion(baseURL string) string {
	return strings.TrimSuffix(strings.TrimSuffix(baseURL, "/"), "/v1")
}
