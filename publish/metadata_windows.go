package publish

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/dshfs/dshfs/identity"
)

// copyMetadata gives a staged file the access list of from, protected against
// what its folder would hand down. It is still empty, so its content is never
// open to anyone who cannot read from. ReplaceFileW carries over the rest.
func copyMetadata(to, from *os.File, _ identity.Stat) error {
	security, err := windows.GetSecurityInfo(windows.Handle(from.Fd()), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	return protect(to.Name(), security)
}

// Unlike its successors, this call sets the list as it is given, and merges nothing in.
var setFileSecurityW = windows.NewLazySystemDLL("advapi32.dll").NewProc("SetFileSecurityW")

// protect makes the list in security the file's whole list.
func protect(path string, security *windows.SECURITY_DESCRIPTOR) error {
	name, err := windows.UTF16PtrFromString(path)
	if err = errors.Join(err, security.SetControl(windows.SE_DACL_PROTECTED, windows.SE_DACL_PROTECTED)); err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	if done, _, err := setFileSecurityW.Call(uintptr(unsafe.Pointer(name)), what, uintptr(unsafe.Pointer(security))); done == 0 {
		return err
	}
	return nil
}

// privateToUser describes a folder that, with all that is put in it, only this user can open.
func privateToUser() (*windows.SECURITY_DESCRIPTOR, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;" + user.User.Sid.String() + ")")
}
