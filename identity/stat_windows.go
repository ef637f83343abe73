package identity

import (
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// fileBasicInfo is FILE_BASIC_INFO, the only record that has the time of the last change of any kind.
type fileBasicInfo struct {
	_                                   [0]uint64 // aligns it
	created, accessed, written, changed windows.Filetime
	attributes, _                       uint32
}

// Lstat describes a file without following a symlink. It opens the file with no access rights, so that it causes no
// other program a sharing violation.
func Lstat(path string) (Stat, error) {
	var opened windows.Handle
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
		const flags = windows.FILE_FLAG_BACKUP_SEMANTICS | windows.FILE_FLAG_OPEN_REPARSE_POINT
		opened, err = windows.CreateFile(name, 0, share, nil, windows.OPEN_EXISTING, flags, 0)
	}
	if err != nil {
		return Stat{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(opened), path)
	defer file.Close()
	return StatFile(file)
}

// StatFile describes an open file. Its volume's serial number and its index
// there stand for the device and the inode.
func StatFile(file *os.File) (Stat, error) {
	described, err := file.Stat()
	if err != nil {
		return Stat{}, err
	}
	var info windows.ByHandleFileInformation
	var basic fileBasicInfo
	handle := windows.Handle(file.Fd())
	err = windows.GetFileInformationByHandle(handle, &info)
	if err == nil {
		err = windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo,
			(*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	}
	if err != nil {
		return Stat{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	return Stat{
		Version: Version{
			Dev: uint64(info.VolumeSerialNumber), Ino: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow),
			Size: described.Size(), MtimeNs: basic.written.Nanoseconds(), CtimeNs: basic.changed.Nanoseconds(),
		},
		Mode:  described.Mode(),
		Links: uint64(info.NumberOfLinks),
	}, nil
}
