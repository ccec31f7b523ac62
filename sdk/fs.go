package sdk

import (
	"io/fs"

	"github.com/slipway/slipway/abi"
)

// ReadFile reads a file in the plugin's own folder. If there is none, the error
// is [fs.ErrNotExist].
func ReadFile(path string) ([]byte, error) {
	return read(abi.FSRequest{Op: abi.FSRead, Path: path})
}

// ReadUserFile reads a file that the cluster file names, given the value of its
// key of type [abi.TypeFile].
func ReadUserFile(handle string) ([]byte, error) {
	return read(abi.FSRequest{Op: abi.FSRead, Handle: handle})
}

func read(req abi.FSRequest) ([]byte, error) {
	reply, content, err := callHost[abi.FSResponse](abi.ImportFS, req, nil)
	if err == nil && reply.Missing {
		err = &fs.PathError{Op: "read", Path: req.Path + req.Handle, Err: fs.ErrNotExist}
	}
	return content, err
}

// ReadDir lists a folder below the plugin's own, which is ".". One that does not
// exist is empty.
func ReadDir(path string) ([]abi.FSEntry, error) {
	reply, _, err := callHost[abi.FSResponse](abi.ImportFS, abi.FSRequest{Op: abi.FSList, Path: path}, nil)
	return reply.Entries, err
}

// WriteFile atomically replaces a file in the plugin's own folder. It is allowed
// only in Create, Update and Delete.
func WriteFile(path string, content []byte) error {
	_, _, err := callHost[abi.FSResponse](abi.ImportFS, abi.FSRequest{Op: abi.FSWrite, Path: path}, content)
	return err
}

// RemoveFile deletes a file or an empty folder, if it is there. It is allowed where
// [WriteFile] is.
func RemoveFile(path string) error {
	_, _, err := callHost[abi.FSResponse](abi.ImportFS, abi.FSRequest{Op: abi.FSRemove, Path: path}, nil)
	return err
}
