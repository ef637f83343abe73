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

// blobKey is enough of a key to tell all contents apart, and half the memory.
type blobKey [16]byte

func (h Hash) short() blobKey { return blobKey(h[:]) }

type extent struct {
	offset int64
	length uint32
	// own is set if this process wrote the frame. An older one may not have survived a power cut.
	own bool
}

// pack is a file of frames, with the table that says where each is. Only the newest is added to.
type pack struct {
	number        uint32
	frames, table *os.File
	// plain is set for a pack of format 1, whose frames are not encrypted.
	plain bool

	framesSize, tableSize int64 // as of the last measure
	blobs                 map[blobKey]extent
	listed                int64 // the table is in blobs up to here
}

func (p *pack) names() (frames, table string) {
	if p.plain {
		return numberedFile(p.number, plainPackKind), numberedFile(p.number, plainTableKind)
	}
	return numberedFile(p.number, packKind), numberedFile(p.number, tableKind)
}

func (s *Store) newestPack() *pack { return s.packs[len(s.packs)-1] }

// openPacks brings the list up to date.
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
		if err := errors.Join(errs[0], errs[1], packs[i].measure()); err != nil {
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

func (p *pack) measure() error {
	var errs [2]error
	p.framesSize, errs[0] = p.frames.Seek(0, io.SeekEnd)
	p.tableSize, errs[1] = p.table.Seek(0, io.SeekEnd)
	return errors.Join(errs[:]...)
}

// list reads the rows of the table that are not yet in blobs.
func (p *pack) list() error {
	size := (p.tableSize - p.listed) / int64(rowSize) * int64(rowSize)
	if size <= 0 {
		return nil
	}
	rows := make([]byte, size)
	if _, err := p.table.ReadAt(rows, p.listed); err != nil {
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
	p.listed += size
	return nil
}

func (p *pack) read(at extent) ([]byte, error) {
	frame := make([]byte, at.length)
	_, err := p.frames.ReadAt(frame, at.offset)
	return frame, err
}

// beginPack ends the newest pack, unless that is empty. It needs the lock.
func (s *Store) beginPack() error {
	if s.newestPack().size() == 0 {
		return nil
	}
	return s.begin(s.newestPack().number+1, tableKind, packKind)
}

// addFrame stores a frame in the newest pack, and returns that.
func (s *Store) addFrame(key blobKey, frame []byte) (p *pack, err error) {
	err = s.locked(func() error {
		if s.newestPack().size() >= s.fileSize() {
			if err := s.beginPack(); err != nil {
				return err
			}
		}
		p = s.newestPack()
		if err := p.list(); err != nil {
			return err
		}
		at := extent{p.framesSize, uint32(len(frame)), true}
		row := append(make([]byte, 0, rowSize), key[:]...)[:len(Hash{})]
		row = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(row, uint64(at.offset)), at.length)
		_, err := p.frames.WriteAt(frame, at.offset)
		if err == nil {
			_, err = p.table.WriteAt(row, p.listed) // over any torn row
		}
		if err != nil {
			_ = p.frames.Truncate(at.offset)
			return err
		}
		p.blobs[key] = at
		p.listed += int64(rowSize)
		p.framesSize, p.tableSize = at.offset+int64(at.length), p.listed
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("history: %w", err)
	}
	return p, nil
}

// closedPacks begins a new pack and returns the others, which will not change any more, with their tables read.
// Content that is stored from now on is stored anew, so nothing that is decided about these can take it away.
func (s *Store) closedPacks() (closed []*pack, err error) {
	err = s.locked(func() error {
		if err := s.beginPack(); err != nil {
			return err
		}
		closed = slices.Clone(s.packs[:len(s.packs)-1])
		for _, p := range closed {
			if err := p.list(); err != nil {
				return err
			}
		}
		return nil
	})
	return closed, err
}

// compact takes back the space of a closed pack: it copies the frames that stay to the newest, and removes the pack.
// A kill in between leaves them in both.
func (s *Store) compact(old *pack, stays func(blobKey) bool) error {
	var keys []blobKey
	var size int64
	for key, at := range old.blobs {
		if stays(key) {
			keys, size = append(keys, key), size+int64(at.length)
		}
	}
	slices.SortFunc(keys, func(a, b blobKey) int { return cmp.Compare(old.blobs[a].offset, old.blobs[b].offset) })
	// A pack may also hold frames that its table has lost, or has twice.
	if info, err := old.frames.Stat(); err != nil || !old.plain && size > 0 && size == info.Size() {
		return err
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
	// These may have been on the disk for weeks, and a power cut must not take them now.
	for p := range written {
		frames, _ := p.names()
		if err := errors.Join(p.frames.Sync(), p.table.Sync(), s.state.SyncName(frames)); err != nil {
			return err
		}
	}
	return s.locked(func() error {
		return s.restructure(func() error {
			frames, table := old.names()
			// An idle process that has the files open would otherwise keep their space, and their content.
			return errors.Join(old.table.Truncate(0), old.frames.Truncate(0), s.state.Remove(table), s.state.Remove(frames))
		})
	})
}
