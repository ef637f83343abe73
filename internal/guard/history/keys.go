package history

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Content is encrypted so that it does not travel with a copy of the checkout: `tar --exclude=.env`
// must not pack .env's earlier versions. The workspace's key is stored encrypted with the user's.

const (
	// UserKey is the file of the user's key, relative to the home folder.
	UserKey = ".local/state/dshfs/key"

	keysDir = "history/keys"
	keySize = 32
)

// keyring is the workspace's keys. There are several if it has been used from several home folders.
type keyring struct {
	// usable has the keys that we can use. Each is tried for decrypting, and the first encrypts.
	usable []cipher.AEAD
	// locked counts the keys that are encrypted with another user key than ours.
	locked int
	// exposed is set if a key is stored unencrypted, as when the home folder cannot be written.
	exposed bool
}

func newCipher(key []byte) cipher.AEAD {
	block, _ := aes.NewCipher(key) // the size has been checked
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func newKey() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	return key
}

// findUserKey loads the user's key, after making one if create is set. s.userKey stays nil if that fails, as in a
// sandbox whose home folder is read-only. Once a daemon is serving, this does nothing: the home folder may be inside
// the daemon's own mount, and reading from there during a request could deadlock.
func (s *Store) findUserKey(create bool) {
	home, err := os.UserHomeDir()
	if err != nil || !s.usesUserKey || s.userKey != nil || s.lease > 0 {
		return
	}
	name := filepath.Join(home, UserKey)
	key, err := os.ReadFile(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		createUserKey(name)
		key, err = os.ReadFile(name)
	}
	if err == nil && len(key) == keySize {
		s.userKey = newCipher(key)
	}
}

// createUserKey makes the user's key. It uses a link, which replaces nothing, because another workspace's process
// may have just made a key and begun to use it.
func createUserKey(name string) {
	dir := filepath.Dir(name)
	_ = os.MkdirAll(dir, 0o700) // on failure, CreateTemp fails too
	file, err := os.CreateTemp(dir, "key-")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	_, err = file.Write(newKey())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return
	}
	if err := os.Link(file.Name(), name); err != nil {
		return
	}
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync() // not every system can sync a folder
		folder.Close()
	}
}

// loadKeys reads the workspace's keys, and encrypts any that was left exposed. It needs the lock.
func (s *Store) loadKeys() error {
	entries, err := s.state.ReadDir(keysDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ring := &keyring{}
	for _, entry := range entries {
		name := path.Join(keysDir, entry.Name())
		if path.Ext(name) != "" {
			continue // a .new file from a write that was cut short
		}
		key, err := s.state.ReadFile(name, 1<<10)
		if err != nil {
			return err
		}
		unencrypted := len(key) == keySize
		s.findUserKey(unencrypted)
		switch {
		case unencrypted && s.userKey == nil:
			ring.exposed = s.usesUserKey
		case unencrypted:
			if err := s.storeKey(name, key); err != nil {
				ring.exposed = s.usesUserKey
			}
		case s.userKey != nil:
			key, _ = s.userKey.Open(nil, nil, key, nil) // empty if it needs another user key
		}
		if len(key) == keySize {
			ring.usable = append(ring.usable, newCipher(key))
		} else {
			ring.locked++
		}
	}
	s.keys.Store(ring)
	return nil
}

// storeKey writes a workspace key durably, encrypted with the user's key if there is one.
func (s *Store) storeKey(name string, key []byte) error {
	if s.userKey != nil {
		key = s.userKey.Seal(nil, nil, key, nil)
	}
	if err := s.replaceFile(name, key, true); err != nil {
		return err
	}
	return s.state.SyncName(name)
}

// encryptionKey returns the key for new content, and makes it if there is none. It may then take the lock, so the
// caller must not hold that.
func (s *Store) encryptionKey() (cipher.AEAD, error) {
	if usable := s.keys.Load().usable; len(usable) > 0 {
		return usable[0], nil
	}
	err := s.locked(func() error {
		if len(s.keys.Load().usable) > 0 {
			return nil
		}
		s.findUserKey(true)
		if err := errors.Join(s.bumpGeneration(), s.state.MkdirAll(keysDir, 0o700)); err != nil {
			return err
		}
		return errors.Join(s.storeKey(path.Join(keysDir, rand.Text()), newKey()), s.loadKeys())
	})
	if usable := s.keys.Load().usable; len(usable) > 0 {
		return usable[0], nil
	}
	return nil, fmt.Errorf("history: cannot make a key: %w", err)
}

// decrypt is false if the data is damaged, was stored under another name, or needs a key that is locked.
func (s *Store) decrypt(data, name []byte) ([]byte, bool) {
	for _, key := range s.keys.Load().usable {
		if plain, err := key.Open(nil, nil, data, name); err == nil {
			return plain, true
		}
	}
	return nil, false
}

// EncryptText encrypts a short text that is stored beside history, such as the start of a prompt. The result is empty
// if there is no key.
func (s *Store) EncryptText(text string) string {
	key, err := s.encryptionKey()
	if err != nil {
		return ""
	}
	return base64.StdEncoding.EncodeToString(key.Seal(nil, nil, []byte(text), nil))
}

// DecryptText decrypts what EncryptText returned. The result is empty if the text is damaged or its key is locked.
func (s *Store) DecryptText(concealed string) string {
	data, _ := base64.StdEncoding.DecodeString(concealed) // what is damaged does not decrypt
	text, _ := s.decrypt(data, nil)
	return string(text)
}

// IsLocked reports whether some content needs another user key than ours.
func (s *Store) IsLocked() bool { return s.keys.Load().locked > 0 }
