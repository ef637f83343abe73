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
	// spoolDelay is how long no content must have been added before the spool is packed.
	spoolDelay = 100 * time.Millisecond
)

// spool holds content that is on disk and encrypted, but not compressed yet, so that no save waits for compression.
// Compressing after a burst of changes, rather than in each save, takes a quarter off the daemon's time in `rm -r`.
// Only the daemon adds to the spool, but any process may read it.
type spool struct {
	mu      sync.Mutex
	file    *os.File // nil if there is none
	limit   int64    // zero unless this process adds to it
	size    int64
	scanned time.Time // the file's modification time at the last scan
	blobs   map[blobKey]extent
	waiting []Hash      // oldest first
	timer   *time.Timer // packs the spool after spoolDelay
	scratch []byte      // reused for building entries

	packing sync.Mutex // held while it is emptied into the packs
}

// Serve makes s the store of the workspace's one daemon. From now on it keeps the flock for a moment once taken, and
// spools content. It also loads the index and the packs' tables now, so that the first request does not wait for
// them. If the spool cannot be opened, it tells warn and works without.
func (s *Store) Serve(warn func(error)) (err error) {
	s.mu.Lock()
	s.findUserKey(true)
	s.lease = 20 * time.Millisecond
	s.mu.Unlock()
	_, _ = s.encryptionKey() // if the disk is too full for a new key, the first Put tries again
	if err := s.takeSpool(); err != nil {
		warn(fmt.Errorf("saves will be slower, since history has no spool: %w", err))
	}
	s.maintenance.mu.Lock()
	s.maintenance.warn = warn
	s.maintenance.mu.Unlock()
	s.schedule(maintenanceDelay)
	_ = s.Reserve() // for removals, which do not call Reserve; it fails if the disk is full already
	return s.withIndex("", func(*index) {
		for _, p := range s.packs {
			_ = p.loadTable() // tried again when content is asked for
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
	if p.file, err = s.state.Open(spoolFile, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	p.scan()
	p.limit = min(s.fileSize(), maxSpoolSize)
	p.timer = time.AfterFunc(spoolDelay, s.packSpool)
	return nil
}

// add appends content to the spool. It returns false if the content must go to a pack instead.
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
	entry := append(p.scratch[:0], hash[:]...)
	entry = binary.LittleEndian.AppendUint32(entry, length)
	entry = key.Seal(entry, nil, content, hash[:])
	if cap(entry) <= 1<<20 {
		p.scratch = entry
	}
	p.timer.Reset(spoolDelay)
	if _, err := p.file.WriteAt(entry, p.size); err != nil {
		_ = p.file.Truncate(p.size)
		return false
	}
	p.register(hash, length, true)
	return true
}

// register lists the entry that starts at p.size, and moves p.size past it.
func (p *spool) register(hash Hash, length uint32, own bool) {
	p.size += int64(entryHeaderSize)
	p.blobs[hash.short()] = extent{p.size, length, own}
	p.waiting = append(p.waiting, hash)
	p.size += int64(length)
}

// scan lists what another process has spooled, up to any torn entry.
func (p *spool) scan() {
	info, err := p.file.Stat()
	if err != nil {
		return
	}
	if p.blobs != nil && info.Size() == p.size && info.ModTime().Equal(p.scanned) {
		return // it has not changed since the last scan
	}
	p.reset()
	p.scanned = info.ModTime()
	for header := make([]byte, entryHeaderSize); ; {
		_, err := p.file.ReadAt(header, p.size)
		length := binary.LittleEndian.Uint32(header[len(Hash{}):])
		end := p.size + int64(entryHeaderSize) + int64(length)
		if err != nil || !Hash(header).Known() || end > info.Size() {
			return
		}
		p.register(Hash(header), length, false)
	}
}

func (p *spool) reset() {
	p.blobs = map[blobKey]extent{}
	p.waiting = nil
	p.size = 0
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

// packSpool is emptySpool for a caller that can ignore failure: what is not packed stays for the next time.
func (s *Store) packSpool() { _ = s.emptySpool() }

// emptySpool moves the spool's content to the newest pack, if this process is the one that adds to the spool.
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
		if content, whole := s.decrypt(data, hash[:]); whole && !s.inNewestPack(hash) {
			if err := s.pack(hash, content); err != nil {
				return err
			}
		}
	}
}

// drainSpool is emptySpool for any process. Without a daemon, it packs what a killed one has left.
func (s *Store) drainSpool() error {
	if err := s.takeSpool(); err != nil {
		return err
	}
	if s.lease == 0 {
		defer s.spool.release()
	}
	return s.emptySpool()
}

// next returns the entry with the index done. If there is none, all have been packed, and it truncates the spool.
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
	if err := p.file.Truncate(0); err == nil {
		p.reset()
	}
	return hash, nil, false
}

// release stops this process from adding to the spool or emptying it, once any packing has finished.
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
