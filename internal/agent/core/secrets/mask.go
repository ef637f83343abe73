package secrets

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// Masker makes the copy of a workspace's .env that commands see while the real one holds the API key. It is safe for
// concurrent use.
type Masker struct {
	Path    string
	Scratch string // for the copies; commands must not be able to write there

	mu     sync.Mutex
	copies map[string]string // by content. An old one may be about to be mounted, so all stay until Close
}

// Mask returns the zero Mask if the file does not hold the key.
func (m *Masker) Mask(key string) (sandbox.Mask, error) {
	if info, err := os.Stat(m.Path); err != nil || !info.Mode().IsRegular() || len(key) < sessionlog.MinSecret {
		return sandbox.Mask{}, nil
	}
	text, _ := config.ReadText(m.Path) // if it cannot be read, the key did not come from it
	if !strings.Contains(string(text), key) {
		return sandbox.Mask{}, nil
	}
	real, err := filepath.EvalSymlinks(m.Path)
	if err != nil {
		return sandbox.Mask{}, err
	}
	standIn, err := m.copyOf(strings.ReplaceAll(string(text), key, ""))
	return sandbox.Mask{Path: real, StandIn: standIn}, err
}

func (m *Masker) copyOf(content string) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if path, made := m.copies[content]; made {
		return path, nil
	}
	if err := os.MkdirAll(m.Scratch, 0o700); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(m.Scratch, "env-")
	if err != nil {
		return "", err
	}
	_, err = f.WriteString(content)
	if err := errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	if m.copies == nil {
		m.copies = map[string]string{}
	}
	m.copies[content] = f.Name()
	return f.Name(), nil
}

// Close removes the copies.
func (m *Masker) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, path := range m.copies {
		os.Remove(path)
	}
	m.copies = nil
}
