package history

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"slices"
)

// Format 1 had the same records, but encrypted nothing. Each step of the migration replaces one file with its
// encrypted form, and both forms can be read. The packs are converted last, so the migration is unfinished as long
// as an unencrypted pack is left.

const (
	firstFormat = "1"

	plainPackKind, plainTableKind = "pack", "table"
	plainSpoolFile                = "history/spool"
)

// raiseFormat writes the new format number, so that the first release refuses the folder before anything is in it
// that it cannot read. It overwrites the file in place, which works on a full disk.
func (s *Store) raiseFormat() error {
	file, err := s.state.Open("format", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(Format + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *Store) migrate() error {
	if !s.packs[0].plain {
		return nil
	}
	// Make the key now. That takes the lock, which some of the steps hold while they encrypt.
	if _, err := s.encryptionKey(); err != nil {
		return err
	}
	for _, step := range []func() error{s.migrateSpool, s.migrateConflicts, s.migrateJournals, s.migratePacks} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) migrateSpool() error {
	data, err := s.state.ReadFile(plainSpoolFile, math.MaxInt64)
	if err != nil {
		return ignoreMissing(err)
	}
	for len(data) >= entryHeaderSize {
		hash := Hash(data)
		length := int64(binary.LittleEndian.Uint32(data[len(Hash{}):]))
		data = data[entryHeaderSize:]
		if length > int64(len(data)) {
			break // it was torn
		}
		if Sum(data[:length]) == hash {
			if err := s.pack(hash, data[:length]); err != nil {
				return err
			}
		}
		data = data[length:]
	}
	return ignoreMissing(s.state.Remove(plainSpoolFile))
}

func (s *Store) migrateConflicts() error {
	ids, err := s.ConflictIDs()
	for _, id := range ids {
		if c, plain, _ := s.readConflict(id); plain && c.Conflict == id {
			err = errors.Join(err, s.writeConflict(c, true))
		}
	}
	return err
}

func (s *Store) migrateJournals() error {
	return s.editRecords(func(c *Change) bool {
		quotes := slices.ContainsFunc(c.Losses, func(loss Loss) bool { return len(loss.Lines) > 0 })
		*c = s.encryptLosses(*c)
		return quotes
	})
}

func (s *Store) migratePacks() error {
	packs, err := s.closedPacks()
	for _, p := range packs {
		if p.plain && err == nil {
			err = s.compact(p, func(blobKey) bool { return true })
		}
	}
	return err
}
