package sessionlog

import (
	"bytes"
	"slices"
)

// Redacted stands in the log, and so in every request, for a secret.
const Redacted = "[redacted by dsh]"

// MinSecret keeps placeholder keys such as "ollama" from mangling ordinary text.
const MinSecret = 12

// secretList has the longest first, since one secret may be a part of another. It is never changed in place.
type secretList [][]byte

func (s secretList) with(secret []byte) secretList {
	at, _ := slices.BinarySearchFunc(s, secret, func(a, b []byte) int { return len(b) - len(a) })
	return slices.Insert(slices.Clip(s), at, secret)
}

func (s secretList) scrub(text []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(text, secret) {
			text = bytes.ReplaceAll(text, secret, []byte(Redacted))
		}
	}
	return text
}

// Redact keeps secrets out of all later events.
func (l *Log) Redact(secrets ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, secret := range secrets {
		if quoted, err := Marshal(secret); err == nil && len(secret) >= MinSecret {
			l.secrets = l.secrets.with([]byte(secret))
			l.escaped = l.escaped.with(quoted[1 : len(quoted)-1])
		}
	}
}

// Scrub redacts text that is to be saved beside the log.
func (l *Log) Scrub(text []byte) []byte {
	l.mu.Lock()
	secrets := l.secrets
	l.mu.Unlock()
	return secrets.scrub(text)
}
