package history

import "time"

// item is one stored content.
type item struct {
	key Hash
	// parts are its frames in the packs.
	parts []blobKey
	// moved is set if it is a moved file.
	moved    bool
	size     int64
	priority priority
	// time is that of the last record that names it or, if none does, about when it was stored.
	time time.Time
	// recent is set if it was among the last to be stored.
	recent bool
	// extra is set if it is kept on top of the budget.
	extra bool
	// destroyedBy is the change that destroyed it, if it is a last copy.
	destroyedBy *Change
}

// inventory is the content of some closed packs, and the moved files.
type inventory struct {
	packs []*pack
	// packOf has the newest pack in which each frame is.
	packOf map[blobKey]*pack
	moved  map[Hash]movedFile
	// journals has the size of each journal when prioritize began to read them.
	journals map[*journal]int64
	// items has the contents that find has returned.
	items map[Hash]*item
}

// takeInventory closes the newest pack, and lists all that is stored apart from the spool.
func (s *Store) takeInventory() (*inventory, error) {
	v := &inventory{packOf: map[blobKey]*pack{}, moved: map[Hash]movedFile{}, items: map[Hash]*item{}}
	for _, file := range s.movedFiles() {
		v.moved[file.key] = file
	}
	var err error
	v.packs, err = s.closedPacks()
	for _, p := range v.packs {
		for key := range p.blobs {
			v.packOf[key] = p
		}
	}
	return v, err
}

func (v *inventory) size() (bytes int64) {
	for _, p := range v.packs {
		for _, at := range p.blobs {
			bytes += int64(at.length) + int64(rowSize)
		}
	}
	for _, file := range v.moved {
		bytes += file.size
	}
	return bytes
}

func (v *inventory) sizeOf(part blobKey) int64 {
	return int64(v.packOf[part].blobs[part].length) + int64(rowSize)
}

// find returns the item for a key, or nil if that content is not stored. From then on the content counts as
// referenced.
func (v *inventory) find(key Hash) *item {
	if it := v.items[key]; it != nil {
		return it
	}
	file, moved := v.moved[key]
	if !moved && v.packOf[key.short()] == nil {
		return nil
	}
	it := &item{key: key, moved: moved, size: file.size}
	for part := key.short(); v.packOf[part] != nil; part = partKey(key, len(it.parts)).short() {
		it.parts = append(it.parts, part)
		it.size += v.sizeOf(part)
	}
	v.items[key] = it
	return it
}

// unreferenced returns the content that find has not been called for. It leaves out a file that has just been moved,
// whose record may still come.
func (v *inventory) unreferenced() (items []*item) {
	for key, file := range v.moved {
		if v.items[key] == nil && !file.justMoved() {
			movedAt := time.Unix(0, file.stat.CtimeNs)
			items = append(items, &item{key: key, moved: true, size: file.size, time: movedAt})
		}
	}
	named := map[blobKey]bool{}
	for _, it := range v.items {
		for _, part := range it.parts {
			named[part] = true
		}
	}
	for _, p := range v.packs {
		var written time.Time
		if info, err := p.frames.Stat(); err == nil {
			written = info.ModTime()
		}
		for part := range p.blobs {
			if !named[part] && v.packOf[part] == p {
				items = append(items, &item{parts: []blobKey{part}, size: v.sizeOf(part), time: written})
			}
		}
	}
	return items
}

// keysOf returns the keys of all the content that a record may refer to.
func keysOf(c Change) (keys []Hash) {
	for _, state := range []State{c.Before, c.After} {
		if state.Exists() {
			keys = append(keys, state.key())
		}
	}
	if c.Conflict != "" {
		keys = append(keys, landedKey(c.Conflict), resolvedKey(c.Conflict))
	}
	return keys
}
