package history

import (
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	spoolFile = "history/spooled"
	// An entry is a key and a length, then that many bytes: the content, encrypted.
	entryHeaderSize = len(Hash{}) + 4
	maxSpoolSize    = 64 << 20
	// spoolRest is the pause in a burst of changes after which their content is packed.
	spoolRest = 100 * time.Millisecond
)

// spool holds content that is safe but not compressed yet, so that no save
// waits for that. Only the daemon adds to it; anyone may read it.
type spool struct {
	mu      sync.Mutex
	file    *os.File // nil if there is none
	limit   int64    // zero unless this process adds to it
	size    int64
	scanned time.Time // its modification time when another's entries were listed
	blobs   map[blobKey]extent
	waiting []Hash // oldest first
	rest    *time.Timer
	scratch []byte

	packing sync.Mutex // held while it is emptied into the packs
}

// Serve makes s the store of the workspace's daemon, of which there is one. It
// keeps the lock for a moment once taken, spools content, and reads now what
// the first question would otherwise wait for. It can do without the spool, and then tells warn why.
func (s *Store) Serve(warn func(error)) (err error) {
	s.mu.Lock()
	s.findUserKey(true)
	s.lease = 20 * time.Millisecond
	s.mu.Unlock()
	_, _ = s.encrypter() // a full disk may have room for the key later
	if err := s.takeSpool(); err != nil {
		warn(fmt.Errorf("saves will be slower, since history has no spool: %w", err))
	}
	s.upkeep.mu.Lock()
	s.upkeep.warn = warn
	s.upkeep.mu.Unlock()
	s.schedule(upkeepDelay)
	_ = s.Reserve() // for removals, which do not ask; the disk may be full already
	return s.reading("", func(*index) {
		for _, p := range s.packs {
			_ = p.list() // tried again when content is asked for
		}
	})
}

// takeSpool makes this process the one that adds to the spool and empties it.
func (s *Store) takeSpool() (err error) {
	p := &s.spool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limit > 0 {
		return nil
	}
	p.file.Close()
	if p.file, err = s.state.Open(spoolFile, os.O_RDWR|os.O_CREATE, 0o600); err == nil {
		p.scan()
		p.limit, p.rest = min(s.fileSize(), maxSpoolSize), time.AfterFunc(spoolRest, s.packSpool)
	}
	return err
}

// add returns false if the content must go to a pack instead.
func (p *spool) add(key cipher.AEAD, hash Hash, content []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limit == 0 {
		return false
	}
	if p.blobs[hash.short()].own {
		return true
	}
	if p.size+int64(len(content)) > p.limit {
		return false
	}
	length := uint32(len(content) + key.Overhead())
	entry := key.Seal(binary.LittleEndian.AppendUint32(append(p.scratch[:0], hash[:]...), length), nil, content, hash[:])
	if cap(entry) <= 1<<20 {
		p.scratch = entry
	}
	p.rest.Reset(spoolRest)
	if _, err := p.file.WriteAt(entry, p.size); err != nil {
		_ = p.file.Truncate(p.size)
		return false
	}
	p.note(hash, length, true)
	return true
}

func (p *spool) note(hash Hash, length uint32, own bool) {
	p.size += int64(entryHeaderSize)
	p.blobs[hash.short()], p.waiting = extent{p.size, length, own}, append(p.waiting, hash)
	p.size += int64(length)
}

// scan lists what another process has spooled, up to any torn entry.
func (p *spool) scan() {
	info, err := p.file.Stat()
	if err != nil || p.blobs != nil && info.Size() == p.size && info.ModTime().Equal(p.scanned) {
		return
	}
	p.blobs, p.waiting, p.size, p.scanned = map[blobKey]extent{}, nil, 0, info.ModTime()
	for header := make([]byte, entryHeaderSize); ; {
		_, err := p.file.ReadAt(header, p.size)
		length := binary.LittleEndian.Uint32(header[len(Hash{}):])
		if err != nil || !Hash(header).Known() || p.size+int64(entryHeaderSize)+int64(length) > info.Size() {
			return
		}
		p.note(Hash(header), length, false)
	}
}

// spooled returns content from the spool, if it is there and whole.
func (s *Store) spooled(hash Hash) ([]byte, bool) {
	p := &s.spool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file == nil {
		p.file, _ = s.state.Open(spoolFile, os.O_RDONLY, 0)
	}
	if p.limit == 0 {
		p.scan()
	}
	data, err := p.read(hash)
	if err != nil {
		return nil, false
	}
	return s.decrypt(data, hash[:])
}

func (p *spool) read(hash Hash) ([]byte, error) {
	at, there := p.blobs[hash.short()]
	if !there {
		return nil, io.EOF
	}
	content := make([]byte, at.length)
	_, err := p.file.ReadAt(content, at.offset)
	return content, err
}

// packSpool moves everything to the newest pack. What cannot be moved stays, for the next time.
func (s *Store) packSpool() { _ = s.emptySpool() }

func (s *Store) emptySpool() error {
	p := &s.spool
	p.packing.Lock()
	defer p.packing.Unlock()
	for done := 0; ; done++ {
		hash, data, more := p.next(done)
		if !more {
			return nil
		}
		// Content that does not decrypt was torn by a power cut.
		if content, whole := s.decrypt(data, hash[:]); whole && !s.inNewest(hash) {
			if err := s.pack(hash, content); err != nil {
				return err
			}
		}
	}
}

// drainSpool also packs what a daemon that was killed has left.
func (s *Store) drainSpool() error {
	if err := s.takeSpool(); err != nil {
		return err
	}
	if s.lease == 0 {
		defer s.spool.release()
	}
	return s.emptySpool()
}

// next returns the entry after those that are done, or empties the spool if there is none.
func (p *spool) next(done int) (hash Hash, content []byte, more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limit == 0 {
		return hash, nil, false
	}
	if done < len(p.waiting) {
		content, err := p.read(p.waiting[done])
		return p.waiting[done], content, err == nil
	}
	if p.file.Truncate(0) == nil {
		p.blobs, p.waiting, p.size = map[blobKey]extent{}, nil, 0
	}
	return hash, nil, false
}

// release leaves the adding to others.
func (p *spool) release() {
	p.packing.Lock()
	defer p.packing.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = 0
}

func (p *spool) close() {
	p.release()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.file.Close()
}
