package publish

import (
	"os"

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
	list, _, err := security.DACL()
	if err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	return windows.SetNamedSecurityInfo(to.Name(), windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
}

// privateToUser describes a folder that, with all that is put in it, only this user can open.
func privateToUser() (*windows.SECURITY_DESCRIPTOR, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;" + user.User.Sid.String() + ")")
}
