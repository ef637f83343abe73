package secrets

import (
	"bytes"
	"sync"

	"github.com/dshfs/dshfs/sessionlog"
)

// Set is what a session redacts, in its log and in the files beside it. It is safe for concurrent use.
type Set struct {
	Log *sessionlog.Log

	mu  sync.RWMutex
	all [][]byte
}

// Add redacts secrets from now on.
func (s *Set) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if len(secret) >= sessionlog.MinSecret {
			s.all = append(s.all, []byte(secret))
			s.Log.Redact(secret)
		}
	}
}

// Scrub returns text with the placeholder for each secret.
func (s *Set) Scrub(text []byte) []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, secret := range s.all {
		if bytes.Contains(text, secret) {
			text = bytes.ReplaceAll(text, secret, []byte(sessionlog.Redacted))
		}
	}
	return text
}
