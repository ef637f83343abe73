package publish

import (
	"errors"
	"io"
)

// maxRollBack is the size of the largest old file that is held in memory, to be put back if a copy fails.
const maxRollBack = 64 << 20

// copyOrRollBack overwrites the old file with the staged content. If that fails, it writes the old content back.
func (p *Pending) copyOrRollBack(target string) error {
	before, readErr := p.root.ReadFile(target, maxRollBack)
	err := p.copyIntoOld()
	if err != nil && readErr == nil {
		_, writeErr := p.old.WriteAt(before, 0)
		err = errors.Join(err, writeErr, p.old.Truncate(int64(len(before))))
	}
	return err
}

func (p *Pending) copyIntoOld() error {
	old, oldErr := Stat(p.old)
	staged, err := Stat(p.file)
	if err = errors.Join(err, oldErr); err != nil {
		return err
	}
	copyRange := func(from, to int64) error {
		_, err := io.Copy(io.NewOffsetWriter(p.old, from), io.NewSectionReader(p.file, from, to-from))
		return err
	}
	// The part past the old end goes first. Only that needs new space, so if the disk is full, a truncation is
	// enough to restore the old file.
	overlap := min(old.Size, staged.Size)
	if err := copyRange(overlap, staged.Size); err != nil {
		return errors.Join(err, p.old.Truncate(old.Size))
	}
	if err := copyRange(0, overlap); err != nil {
		return err
	}
	if !p.inPlace && staged.Mode != old.Mode {
		_ = p.old.Chmod(staged.Mode) // the writer changed the mode during the save
	}
	if err := p.old.Truncate(staged.Size); err != nil {
		return err
	}
	return p.old.Sync()
}
