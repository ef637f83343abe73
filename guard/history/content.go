package history

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A table row is a hash, then the offset and length of its frame in the pack.
const rowSize = len(Hash{}) + 8 + 4

// blobKey is enough of a hash to tell all contents apart, and half the memory.
type blobKey [16]byte

func (h Hash) key() blobKey { return blobKey(h[:]) }

type extent struct {
	offset int64
	length uint32
	// own is set if this process wrote the frame. An older one may not have survived a power cut.
	own bool
}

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

// Put stores content, whose hash is given. Content is shared only within a
// segment, so that dropping an old segment takes nothing from a newer change.
func (s *Store) Put(hash Hash, content []byte) error {
	if s.inNewest(hash) || s.spool.add(hash, content) {
		return nil
	}
	return s.pack(hash, content)
}

func (s *Store) pack(hash Hash, content []byte) error {
	if s.inNewest(hash) {
		return nil
	}
	frame := encoder().EncodeAll(content, nil)
	return s.extend(func(g *segment) error {
		if err := g.list(); err != nil {
			return err
		}
		at := extent{g.packSize, uint32(len(frame)), true}
		row := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(hash[:], uint64(at.offset)), at.length)
		_, err := g.pack.WriteAt(frame, at.offset)
		if err == nil {
			_, err = g.table.WriteAt(row, g.listed) // over any torn row
		}
		if err != nil {
			_ = g.pack.Truncate(at.offset)
			return fmt.Errorf("history: %w", err)
		}
		g.blobs[hash.key()] = at
		g.listed += int64(rowSize)
		g.packSize, g.tableSize = at.offset+int64(at.length), g.listed
		return nil
	})
}

func (s *Store) inNewest(hash Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest().blobs[hash.key()].own && !s.isFull(s.newest())
}

// Get returns stored content. It is false if that was never kept, has been
// dropped, or does not match its hash.
func (s *Store) Get(hash Hash) ([]byte, bool) {
	if !hash.Known() {
		return nil, false
	}
	// Content moves from the spool to a pack, so it cannot slip between the two looks.
	if content, ok := s.spooled(hash); ok {
		return content, true
	}
	frame := s.frame(hash)
	if frame == nil {
		_ = s.extend(func(*segment) error { return nil }) // another process may have stored it
		frame = s.frame(hash)
	}
	content, err := decoder().DecodeAll(frame, nil)
	if err != nil || Sum(content) != hash {
		return nil, false
	}
	return content, true
}

func (s *Store) frame(hash Hash) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range slices.Backward(s.segments) {
		if g.list() != nil {
			continue
		}
		if at, ok := g.blobs[hash.key()]; ok && at.offset >= 0 && at.offset <= g.packSize-int64(at.length) {
			frame := make([]byte, at.length)
			if _, err := g.pack.ReadAt(frame, at.offset); err == nil {
				return frame
			}
		}
	}
	return nil
}

// list reads the rows of the table that are not yet in blobs.
func (g *segment) list() error {
	size := (g.tableSize - g.listed) / int64(rowSize) * int64(rowSize)
	if size <= 0 {
		return nil
	}
	rows := make([]byte, size)
	if _, err := g.table.ReadAt(rows, g.listed); err != nil {
		return err
	}
	if len(g.blobs) == 0 {
		g.blobs = make(map[blobKey]extent, len(rows)/rowSize)
	}
	for row := range slices.Chunk(rows, rowSize) {
		place := row[len(Hash{}):]
		g.blobs[Hash(row).key()] = extent{int64(binary.LittleEndian.Uint64(place)), binary.LittleEndian.Uint32(place[8:]), false}
	}
	g.listed += size
	return nil
}
