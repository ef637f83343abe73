package history

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/dshfs/dshfs/identity"
)

// partSize is the size of the parts in which a moved file is stored, so that none has to fit in memory.
const partSize = 4 << 20

// ErrNotKept means that content was never stored, has been dropped, or is damaged.
var ErrNotKept = errors.New("history does not have that content")

// The options are valid, so neither constructor can fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderLowmem(true))
		return d
	})
)

// key is the name under which the content of a state is stored: its hash or, if nobody has read it, its version.
func (s State) key() Hash {
	if s.Hash.Known() {
		return s.Hash
	}
	return Sum([]byte("version " + s.Version.String()))
}

// partKey names one part of a content. Content that was stored whole is its own first part.
func partKey(key Hash, part int) Hash {
	if part == 0 {
		return key
	}
	return Sum(binary.LittleEndian.AppendUint64(key[:], uint64(part)))
}

// Put stores content under the given hash: in the spool if that has room, and otherwise in a pack.
func (s *Store) Put(hash Hash, content []byte) error {
	if s.inNewestPack(hash) {
		return nil
	}
	key, err := s.encryptionKey()
	if err != nil {
		return err
	}
	defer s.noteGrowth(len(content))
	if s.spool.add(key, hash, content) {
		return nil
	}
	return s.pack(hash, content)
}

// pack compresses and encrypts content, and adds it to the newest pack.
func (s *Store) pack(key Hash, content []byte) error {
	return s.packFrame(key.short(), encoder().EncodeAll(content, nil))
}

func (s *Store) packFrame(key blobKey, compressed []byte) error {
	frame, err := s.encrypt(key, compressed)
	if err == nil {
		_, err = s.addFrame(key, frame)
	}
	return err
}

// encrypt encrypts a frame so that it can be decrypted only under the same name.
func (s *Store) encrypt(name blobKey, data []byte) ([]byte, error) {
	key, err := s.encryptionKey()
	if err != nil {
		return nil, err
	}
	return key.Seal(nil, nil, data, name[:]), nil
}

// inNewestPack reports whether this process has stored the content in the newest pack, so that it need not be stored
// again. A copy in an older pack does not count, because a trim may be about to drop it.
func (s *Store) inNewestPack(key Hash) (there bool) {
	_ = s.locked(func() error { // on failure, the content is stored again
		there = s.newestPack().blobs[key.short()].own
		return nil
	})
	return there
}

// Get returns stored content. It is false if that was never kept, has been
// dropped, or does not match its hash.
func (s *Store) Get(hash Hash) ([]byte, bool) {
	if !hash.Known() {
		return nil, false
	}
	content, ok := s.part(hash, 0)
	for n, more := 1, ok; more && len(content) == n*partSize; n++ {
		var part []byte
		part, more = s.part(hash, n)
		content = append(content, part...)
	}
	if !ok || Sum(content) != hash {
		return nil, false
	}
	return content, true
}

// Has reports whether the content of a state is kept.
func (s *Store) Has(state State) bool {
	_, ok := s.part(state.key(), 0)
	return state.Exists() && (ok || state.Version.Size == 0)
}

// Part returns the nth piece of a state's content, counted from 0. CopyParts puts them together.
func (s *Store) Part(state State, n int) ([]byte, error) {
	part, ok := s.part(state.key(), n)
	if !ok {
		return nil, ErrNotKept
	}
	return part, nil
}

// WriteTo streams the content of a state, whatever its size.
func (s *Store) WriteTo(w io.Writer, state State) error {
	return CopyParts(w, state, func(n int) ([]byte, error) { return s.Part(state, n) })
}

// CopyParts writes the content of a state, given its parts. It stops at the state's size: a program that still had a
// log open may have added to it after it was moved into history.
func CopyParts(w io.Writer, state State, part func(n int) ([]byte, error)) error {
	for n, left := 0, state.Version.Size; left > 0; n++ {
		data, err := part(n)
		if err != nil {
			return err
		}
		if len(data) == 0 {
			return ErrNotKept
		}
		written, err := w.Write(data[:min(left, int64(len(data)))])
		if err != nil {
			return err
		}
		left -= int64(written)
	}
	return nil
}

// part returns one part of a content, wherever that is. It looks in the packs first, since most content is there. It
// looks there again at the end, because the content may have been packed while the other places were searched.
func (s *Store) part(key Hash, n int) ([]byte, bool) {
	name := partKey(key, n)
	if content, ok := s.packed(name); ok {
		return content, true
	}
	if content, ok := s.spooled(name); ok {
		return content, true
	}
	if content, ok := s.movedPart(key, n); ok {
		return content, true
	}
	s.tryRefresh() // another process may have stored it
	return s.packed(name)
}

// packed returns content from the packs, decrypted and decompressed.
func (s *Store) packed(key Hash) ([]byte, bool) {
	name := key.short()
	frame, plain := s.frame(name)
	ok := frame != nil
	if ok && !plain {
		frame, ok = s.decrypt(frame, name[:])
	}
	if !ok {
		return nil, false
	}
	content, err := decoder().DecodeAll(frame, nil)
	return content, err == nil
}

// frame returns a frame from the newest pack that has it, or nil. plain is set if it is not encrypted.
func (s *Store) frame(key blobKey) (frame []byte, plain bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.packs) {
		if err := p.loadTable(); err != nil {
			continue
		}
		if at, ok := p.blobs[key]; ok {
			if frame, err := p.read(at); err == nil {
				return frame, p.plain
			}
		}
	}
	return nil, false
}

// PutUnpublished stores content that was never a version of a file, such as a committed file with only some of the
// uncommitted lines, and returns a state that names it. The state gets a dummy inode number, so that it counts as
// existing.
func (s *Store) PutUnpublished(content []byte, mode fs.FileMode) (State, error) {
	state := State{Version: identity.Version{Ino: 1, Size: int64(len(content))}, Hash: Sum(content), Mode: mode}
	return state, s.Put(state.Hash, content)
}
