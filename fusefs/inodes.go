//go:build linux

package fusefs

import "syscall"

// inode identifies a real file.
type inode struct{ dev, ino uint64 }

func inodeOf(st *syscall.Stat_t) inode { return inode{st.Dev, st.Ino} }

// kindOf returns the S_IFMT bits.
func kindOf(st *syscall.Stat_t) uint32 { return st.Mode & syscall.S_IFMT }

// inodeNumbers chooses the inode numbers seen through the mount.
//
// They are the real ones where possible, so that git's index stays valid. But a file keeps its number when a save gives
// it a new inode, and the disk may then give the old number to another file. That file, and any file on another disk,
// gets high bits added to keep it distinct. git compares only the low 32 bits.
type inodeNumbers struct {
	dev uint64
	// aliases has the files whose number is not their real one, and taken has those numbers.
	aliases map[inode]uint64
	taken   map[uint64]bool
}

const aliasStep = 1 << 40

func newInodeNumbers(dev uint64) inodeNumbers {
	return inodeNumbers{dev: dev, aliases: map[inode]uint64{}, taken: map[uint64]bool{}}
}

// of returns the number of a real file, and chooses one if need be.
func (m *inodeNumbers) of(real inode) uint64 {
	if alias, ok := m.aliases[real]; ok {
		return alias
	}
	number := real.ino
	if real.dev != m.dev {
		number += aliasStep
	}
	for m.taken[number] {
		number += aliasStep
	}
	m.assign(real, number)
	return number
}

func (m *inodeNumbers) assign(real inode, number uint64) {
	m.release(real)
	if real.dev != m.dev || number != real.ino {
		m.aliases[real] = number
		m.taken[number] = true
	}
}

func (m *inodeNumbers) release(real inode) {
	if alias, ok := m.aliases[real]; ok {
		delete(m.aliases, real)
		delete(m.taken, alias)
	}
}
