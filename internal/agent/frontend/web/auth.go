package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// authenticator decides who may use the API. Whoever may can run commands as the user.
//
// A browser writes each address to its history, where the agent's commands can read it. So a link holds only a ticket,
// which can be traded once for the token, and the page keeps the token in memory.
type authenticator struct {
	token string

	mu      sync.Mutex
	tickets map[string]func() // each with what to do once it is used
}

func (a *authenticator) issue(used func()) (ticket string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ticket = rand.Text()
	a.tickets[ticket] = used
	return ticket
}

// redeem uses up the ticket that a request carries, and reports whether it was valid. It refuses other users of the
// machine, who can read a ticket on the browser's command line.
func (a *authenticator) redeem(r *http.Request) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ticket, used := range a.tickets {
		if hasBearer(r, ticket) && !fromAnotherUser(r) {
			delete(a.tickets, ticket)
			go used()
			return true
		}
	}
	return false
}

// contentPolicy lets the page load only its own files. So even if a model's text got in as markup, it could neither
// run a script nor fetch anything.
const contentPolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"object-src 'none'"

// protect serves the page to any browser on this machine, and the API only to requests that carry the token.
func (a *authenticator) protect(api, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy,
			"X-Content-Type-Options":  "nosniff",
			"Referrer-Policy":         "no-referrer",
			"Cache-Control":           "no-store",
		} {
			w.Header().Set(name, value)
		}
		switch origin := r.Header.Get("Origin"); {
		// Any other host name belongs to a site that has made it resolve to loopback (DNS rebinding). The port is not
		// checked, since ssh may forward another one.
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()):
			writeError(w, http.StatusForbidden, "dsh answers only as 127.0.0.1 or localhost")
		case origin != "" && origin != "http://"+r.Host:
			writeError(w, http.StatusForbidden, "dsh answers only its own page")
		case r.URL.Path == "/enter" && r.Method == http.MethodPost && a.redeem(r):
			writeJSON(w, http.StatusOK, a.token)
		case r.URL.Path != "/enter" && !strings.HasPrefix(r.URL.Path, "/api"):
			page.ServeHTTP(w, r)
		case !hasBearer(r, a.token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, http.StatusUnauthorized, "open the last link that dsh web printed")
		default:
			api.ServeHTTP(w, r)
		}
	})
}

func hasBearer(r *http.Request, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) == 1
}
