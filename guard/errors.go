package guard

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// Code classifies a failure. A Code is itself an error, so
// errors.Is(err, guard.StaleVersion) tests for one.
type Code string

// StaleVersion and NotObserved are refusals by the guard. The others are ordinary failures.
const (
	StaleVersion     Code = "FS_STALE_VERSION"
	NotObserved      Code = "FS_NOT_OBSERVED"
	NotFound         Code = "FS_NOT_FOUND"
	NotRegularFile   Code = "FS_NOT_REGULAR_FILE"
	NotDirectory     Code = "FS_NOT_DIRECTORY"
	NotText          Code = "FS_NOT_TEXT"
	TooLarge         Code = "FS_TOO_LARGE"
	EditNotFound     Code = "FS_EDIT_NOT_FOUND"
	AmbiguousEdit    Code = "FS_AMBIGUOUS_EDIT"
	PermissionDenied Code = "FS_PERMISSION_DENIED"
	Aborted          Code = "FS_ABORTED"
	IOError          Code = "FS_IO_ERROR"
)

func (c Code) Error() string { return string(c) }

// Error is a failure of an operation on one file.
type Error struct {
	Code    Code
	Path    string
	Message string
	// Refusal says who changed what. It is set when the guard has refused a write that has an Intent.
	Refusal *Refusal

	cause error
}

func (e *Error) Error() string {
	return string(e.Code) + ": " + identity.Quote(e.Path) + ": " + e.Message
}

// Is matches the error's Code.
func (e *Error) Is(target error) bool { return target == e.Code }

func (e *Error) Unwrap() error { return e.cause }

// IsRefusal reports whether err is the guard's refusal, not a failure of the disk.
func IsRefusal(err error) bool { return errors.Is(err, StaleVersion) || errors.Is(err, NotObserved) }

// Classify turns any error about path into an *Error with a Code. It returns nil for nil.
func Classify(path string, err error) error {
	if err == nil {
		return nil
	}
	if typed, ok := errors.AsType[*Error](err); ok {
		renamed := *typed
		renamed.Path = path
		return &renamed
	}
	e := &Error{Code: IOError, Path: path, Message: err.Error(), cause: err}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		e.Message = errno.Error()
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		e.Code = Aborted
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, identity.ErrBlankPath):
		e.Code = NotFound
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		e.Code = PermissionDenied
	case errors.Is(err, publish.ErrNotRegular), errors.Is(err, syscall.EISDIR):
		e.Code = NotRegularFile
	case errors.Is(err, publish.ErrTooLarge):
		e.Code = TooLarge
	}
	return e
}
