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

// door decides who gets in. Whoever does can run commands as the user.
//
// A browser writes each address to its history, where the agent's commands can read it. So a link
// holds only a ticket, which is traded once for the token, and the page keeps that in memory.
type door struct {
	token string

	mu      sync.Mutex
	tickets map[string]func() // each with what to do once it is used
}

func (d *door) issue(used func()) (ticket string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	ticket = rand.Text()
	d.tickets[ticket] = used
	return ticket
}

// redeem refuses other users, who can read a ticket on the browser's command line.
func (d *door) redeem(r *http.Request) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for ticket, used := range d.tickets {
		if bears(r, ticket) && !fromAnotherUser(r) {
			delete(d.tickets, ticket)
			go used()
			return true
		}
	}
	return false
}

// policy lets the page load only its own files, so text that got in as markup could still run and fetch nothing.
const policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; object-src 'none'"

func (d *door) guard(api, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		switch origin := r.Header.Get("Origin"); {
		// Another name that resolves to loopback is another site's. Any port will do, since ssh may forward one.
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()):
			refuse(w, http.StatusForbidden, "dsh answers only as 127.0.0.1 or localhost")
		case origin != "" && origin != "http://"+r.Host:
			refuse(w, http.StatusForbidden, "dsh answers only its own page")
		case r.URL.Path == "/enter" && r.Method == http.MethodPost && d.redeem(r):
			answer(w, http.StatusOK, d.token)
		case r.URL.Path != "/enter" && !strings.HasPrefix(r.URL.Path, "/api"):
			page.ServeHTTP(w, r)
		case !bears(r, d.token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "open the last link that dsh web printed")
		default:
			api.ServeHTTP(w, r)
		}
	})
}

func bears(r *http.Request, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) == 1
}
