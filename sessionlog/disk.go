package sessionlog

import (
	"errors"
	"io"
	"os"
	"runtime"
)

// disk is every step by which a log changes the disk, so that a test can fail each in turn.
type disk interface {
	mkdirAll(path string) error
	open(path string, flags int) (handle, error)
	rename(from, to string) error
	syncDir(path string) error
}

type handle interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

type realDisk struct{}

func (realDisk) mkdirAll(path string) error   { return os.MkdirAll(path, 0o700) }
func (realDisk) rename(from, to string) error { return os.Rename(from, to) }

func (realDisk) open(path string, flags int) (handle, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (realDisk) syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder, and journals the entry anyway
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// writeWhole makes data appear at path all at once, by way of the name staged.
func writeWhole(d disk, staged, path string, data []byte, durable bool) error {
	f, err := d.open(staged, os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	if err == nil && durable {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = d.rename(staged, path)
	}
	if err != nil {
		os.Remove(staged)
	}
	return err
}
