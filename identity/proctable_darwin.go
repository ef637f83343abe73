package identity

import (
	"os"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB: the process has ended, and its parent has not yet asked how.
const zombie = 5

func readStat(pid int) (procStat, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return procStat{}, err
	}
	if info.Proc.P_stat == zombie {
		return procStat{}, os.ErrProcessDone
	}
	session, _ := unix.Getsid(pid)
	return procStat{
		comm:   unix.ByteSliceToString(info.Proc.P_comm[:]),
		parent: int(info.Eproc.Ppid), session: max(session, 0), start: uint64(info.Proc.P_starttime.Nano()),
	}, nil
}

// readArguments returns nothing for another user's process.
func readArguments(pid int) procArgs {
	block, _ := unix.SysctlRaw("kern.procargs2", pid)
	return parseProcArgs(block)
}

func readProgram(table Programs, pid int, comm string) Program {
	started := readArguments(pid)
	return table.Identify(comm, started.args, started.executable)
}

func readEnvironment(pid int) environment { return readArguments(pid).environment() }

// IsBeingKilled cannot be told here.
func IsBeingKilled(int) bool { return false }

// IsInGroup is not asked here: macOS's access lists are not attributes.
func IsInGroup(int, uint32) bool { return false }

// BootID differs after each start of the machine.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
