package identity

import (
	"os"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB: the process has ended, and its parent has not waited for it yet.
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

// IsBeingKilled is always false: it is implemented only on Linux.
func IsBeingKilled(int) bool { return false }

// IsInGroup is always false. It is needed only when an access list is set as an extended attribute, and on macOS
// those lists are not attributes.
func IsInGroup(int, uint32) bool { return false }

// BootID differs after each start of the machine.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
