package viewmodel

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dshfs/dshfs/agent/app"
)

// draftPath names the file for what is typed and not sent. A session that has not begun has no log and cannot be
// resumed, so its draft is stored under the folder's name, where the next new session finds it. The caller holds
// control.
func (c *Conversation) draftPath() string {
	owner := c.launch.Dir
	if c.begun() {
		owner = c.ID
	}
	return filepath.Join(app.Drafts(c.launch.Home), fmt.Sprintf("%x.v1.txt", sha256.Sum256([]byte(owner))))
}

// Draft returns what SaveDraft was last given, also by an earlier dsh.
func (c *Conversation) Draft() (string, error) {
	c.control.Lock()
	defer c.control.Unlock()
	text, err := os.ReadFile(c.draftPath())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	c.draftFile = c.draftPath()
	return string(text), err
}

// SaveDraft keeps what is typed and not sent.
func (c *Conversation) SaveDraft(text string) error {
	c.control.Lock()
	defer c.control.Unlock()
	path := c.draftPath()
	if c.draftFile != "" && (text == "" || c.draftFile != path) {
		if err := os.Remove(c.draftFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		c.draftFile = ""
	}
	if text == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	c.draftFile = path
	return os.WriteFile(path, []byte(text), 0o600)
}
