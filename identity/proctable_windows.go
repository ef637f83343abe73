package identity

import (
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

func readStat(pid int) (procStat, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return procStat{}, err
	}
	defer windows.CloseHandle(process)
	var started, ended, kernel, user windows.Filetime
	if err := windows.GetProcessTimes(process, &started, &ended, &kernel, &user); err != nil {
		return procStat{}, err
	}
	var basic windows.PROCESS_BASIC_INFORMATION
	err = windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation,
		unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil)
	if err != nil {
		return procStat{}, err
	}
	if basic.ExitStatus != windows.STATUS_PENDING {
		return procStat{}, os.ErrProcessDone
	}
	var name [1024]uint16
	size := uint32(len(name))
	_ = windows.QueryFullProcessImageName(process, 0, &name[0], &size) // on failure the name stays empty
	return procStat{
		comm:   filepath.Base(windows.UTF16ToString(name[:])),
		parent: int(basic.InheritedFromUniqueProcessId), start: uint64(started.Nanoseconds()),
	}, nil
}

func readProgram(table Programs, _ int, comm string) Program { return table.Identify(comm, nil, "") }

// readEnvironment can read only this process's variables. That is enough, because Windows has no mount: only this
// process writes through its guard, and it has inherited the variables of its ancestors.
func readEnvironment(pid int) environment {
	if pid != os.Getpid() {
		return environment{}
	}
	return parseEnvironment(slices.Values(os.Environ()))
}

// BootID is empty: only a daemon's state depends on it.
func BootID() string { return "" }
