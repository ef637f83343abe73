package history

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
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

// Put stores content, whose hash is given.
func (s *Store) Put(hash Hash, content []byte) error {
	if s.inNewest(hash) {
		return nil
	}
	key, err := s.encrypter()
	if err != nil {
		return err
	}
	defer s.grew(len(content))
	if s.spool.add(key, hash, content) {
		return nil
	}
	return s.pack(hash, content)
}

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

func (s *Store) encrypt(name blobKey, data []byte) ([]byte, error) {
	key, err := s.encrypter()
	if err != nil {
		return nil, err
	}
	return key.Seal(nil, nil, data, name[:]), nil
}

func (s *Store) inNewest(key Hash) (there bool) {
	_ = s.locked(func() error { // it is then stored again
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

// CopyParts writes the content of a state, given its parts. A log that grew after its removal is cut to the size that it had.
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

// part looks in the packs both first, where most is, and last: content moves there, and must not slip between the looks.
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
	_ = s.locked(func() error { return nil }) // another process may have stored it
	return s.packed(name)
}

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

func (s *Store) frame(key blobKey) (frame []byte, plain bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.packs) {
		if p.list() != nil {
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
