package publish

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/dshfs/dshfs/identity"
)

// copyMetadata gives a staged file the access list of from, and keeps it from inheriting its folder's. The staged
// file is still empty, so nobody who cannot read from can ever read the new content. ReplaceFileW carries over the
// other metadata.
func copyMetadata(to, from *os.File, _ identity.Stat) error {
	security, err := windows.GetSecurityInfo(windows.Handle(from.Fd()),
		windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	return protect(to.Name(), security)
}

// Unlike the newer SetSecurityInfo, this call sets the list as it is given, and merges no inherited entries in.
var setFileSecurityW = windows.NewLazySystemDLL("advapi32.dll").NewProc("SetFileSecurityW")

// protect sets the file's access list to the one in security, and turns inheritance off.
func protect(path string, security *windows.SECURITY_DESCRIPTOR) error {
	name, err := windows.UTF16PtrFromString(path)
	controlErr := security.SetControl(windows.SE_DACL_PROTECTED, windows.SE_DACL_PROTECTED)
	if err := errors.Join(err, controlErr); err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	done, _, err := setFileSecurityW.Call(uintptr(unsafe.Pointer(name)), what, uintptr(unsafe.Pointer(security)))
	if done == 0 {
		return err
	}
	return nil
}

// privateToUser returns a descriptor that gives only this user access to a folder, and to all that is put in it.
func privateToUser() (*windows.SECURITY_DESCRIPTOR, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;" + user.User.Sid.String() + ")")
}
