package history

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// A table row is a key, then the offset and length of its frame in the pack.
const rowSize = len(Hash{}) + 8 + 4

// blobKey is the first half of a key. That is enough to tell contents apart, and saves memory.
type blobKey [16]byte

func (h Hash) short() blobKey { return blobKey(h[:]) }

// extent is where a content is in a pack or in the spool.
type extent struct {
	offset int64
	length uint32
	// own is set if this process wrote the data. Data from an earlier process may have been damaged by a power cut,
	// so it is no reason not to store the same content again.
	own bool
}

// pack is a file of frames, with the table that says where each is. A frame is one compressed and encrypted content,
// or a part of one. Only the newest pack is added to.
type pack struct {
	number        uint32
	frames, table *os.File
	// plain is set for a pack of format 1, whose frames are not encrypted.
	plain bool

	framesSize, tableSize int64 // as of the last readSize or addFrame
	blobs                 map[blobKey]extent
	loaded                int64 // the table is in blobs up to here
}

func (p *pack) names() (frames, table string) {
	if p.plain {
		return numberedFile(p.number, plainPackKind), numberedFile(p.number, plainTableKind)
	}
	return numberedFile(p.number, packKind), numberedFile(p.number, tableKind)
}

func (s *Store) newestPack() *pack { return s.packs[len(s.packs)-1] }

// openPacks brings s.packs up to date, given the folder's entries. Packs of format 1 come first.
func (s *Store) openPacks(entries []fs.DirEntry) error {
	var packs []*pack
	for _, number := range numbersOf(entries, plainPackKind) {
		packs = append(packs, &pack{number: number, plain: true})
	}
	for _, number := range numbersOf(entries, packKind, 1) {
		packs = append(packs, &pack{number: number})
	}
	for i, p := range packs {
		frames, table := p.names()
		known := slices.IndexFunc(s.packs, func(old *pack) bool {
			return old.number == p.number && s.isStillAt(old.frames, frames)
		})
		var errs [2]error
		if known >= 0 {
			packs[i] = s.packs[known]
		} else {
			p.blobs = map[blobKey]extent{}
			p.table, errs[0] = s.state.Open(table, os.O_RDWR|os.O_CREATE, 0o600)
			p.frames, errs[1] = s.state.Open(frames, os.O_RDWR|os.O_CREATE, 0o600)
		}
		if err := errors.Join(errs[0], errs[1], packs[i].readSize()); err != nil {
			return err
		}
	}
	for _, old := range s.packs {
		if !slices.Contains(packs, old) {
			old.close()
		}
	}
	s.packs = packs
	return nil
}

func (p *pack) close() {
	p.frames.Close()
	p.table.Close()
}

func (p *pack) size() int64 { return p.framesSize + p.tableSize }

func (p *pack) readSize() error {
	var errs [2]error
	p.framesSize, errs[0] = p.frames.Seek(0, io.SeekEnd)
	p.tableSize, errs[1] = p.table.Seek(0, io.SeekEnd)
	return errors.Join(errs[:]...)
}

// loadTable reads the rows of the table that are not in blobs yet. It skips any that points outside the pack.
func (p *pack) loadTable() error {
	size := (p.tableSize - p.loaded) / int64(rowSize) * int64(rowSize)
	if size <= 0 {
		return nil
	}
	rows := make([]byte, size)
	if _, err := p.table.ReadAt(rows, p.loaded); err != nil {
		return err
	}
	if len(p.blobs) == 0 {
		p.blobs = make(map[blobKey]extent, len(rows)/rowSize)
	}
	for row := range slices.Chunk(rows, rowSize) {
		place := row[len(Hash{}):]
		at := extent{offset: int64(binary.LittleEndian.Uint64(place)), length: binary.LittleEndian.Uint32(place[8:])}
		if at.offset >= 0 && at.offset <= p.framesSize-int64(at.length) {
			p.blobs[Hash(row).short()] = at
		}
	}
	p.loaded += size
	return nil
}

func (p *pack) read(at extent) ([]byte, error) {
	frame := make([]byte, at.length)
	_, err := p.frames.ReadAt(frame, at.offset)
	return frame, err
}

// beginPack starts a new pack, unless the newest is empty. It needs the lock.
func (s *Store) beginPack() error {
	if s.newestPack().size() == 0 {
		return nil
	}
	return s.createNumbered(s.newestPack().number+1, tableKind, packKind)
}

// addFrame stores a frame in the newest pack, and returns that pack.
func (s *Store) addFrame(key blobKey, frame []byte) (p *pack, err error) {
	err = s.locked(func() error {
		if s.newestPack().size() >= s.fileSize() {
			if err := s.beginPack(); err != nil {
				return err
			}
		}
		p = s.newestPack()
		if err := p.loadTable(); err != nil {
			return err
		}
		at := extent{p.framesSize, uint32(len(frame)), true}
		row := append(make([]byte, 0, rowSize), key[:]...)[:len(Hash{})] // the key, padded with zeros
		row = binary.LittleEndian.AppendUint64(row, uint64(at.offset))
		row = binary.LittleEndian.AppendUint32(row, at.length)
		_, err := p.frames.WriteAt(frame, at.offset)
		if err == nil {
			_, err = p.table.WriteAt(row, p.loaded) // over any torn row
		}
		if err != nil {
			_ = p.frames.Truncate(at.offset)
			return err
		}
		p.blobs[key] = at
		p.loaded += int64(rowSize)
		p.framesSize = at.offset + int64(at.length)
		p.tableSize = p.loaded
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("history: %w", err)
	}
	return p, nil
}

// closedPacks starts a new pack and returns the others, with their tables loaded. These will not change any more. If
// a save needs one of their contents from now on, Put stores it again in the new pack, so a trim of these cannot
// take it away.
func (s *Store) closedPacks() (closed []*pack, err error) {
	err = s.locked(func() error {
		if err := s.beginPack(); err != nil {
			return err
		}
		closed = slices.Clone(s.packs[:len(s.packs)-1])
		for _, p := range closed {
			if err := p.loadTable(); err != nil {
				return err
			}
		}
		return nil
	})
	return closed, err
}

// compact frees the space of a closed pack. It copies the frames that stay to the newest pack, and then removes the
// old one. If we are killed in between, those frames are just in both.
func (s *Store) compact(old *pack, stays func(blobKey) bool) error {
	var keys []blobKey
	var size int64
	for key, at := range old.blobs {
		if stays(key) {
			keys = append(keys, key)
			size += int64(at.length)
		}
	}
	slices.SortFunc(keys, func(a, b blobKey) int { return cmp.Compare(old.blobs[a].offset, old.blobs[b].offset) })
	info, err := old.frames.Stat()
	if err != nil {
		return err
	}
	// Leave the pack alone if all of it stays. That is told by size and not by the keys, because the file may also
	// hold frames that the table has lost, or two frames for one key.
	if !old.plain && size > 0 && size == info.Size() {
		return nil
	}
	written := map[*pack]bool{}
	for _, key := range keys {
		frame, err := old.read(old.blobs[key])
		if err == nil && old.plain {
			frame, err = s.encrypt(key, frame)
		}
		if err != nil {
			return err
		}
		p, err := s.addFrame(key, frame)
		if err != nil {
			return err
		}
		written[p] = true
	}
	// Sync the copies before the originals go, or a power cut could lose content that had been safe for weeks.
	for p := range written {
		frames, _ := p.names()
		if err := errors.Join(p.frames.Sync(), p.table.Sync(), s.state.SyncName(frames)); err != nil {
			return err
		}
	}
	return s.locked(func() error {
		return s.restructure(func() error {
			frames, table := old.names()
			// Truncate first. Another process may have the files open, and that would keep their space allocated and
			// their content readable.
			return errors.Join(
				old.table.Truncate(0), old.frames.Truncate(0),
				s.state.Remove(table), s.state.Remove(frames),
			)
		})
	})
}
