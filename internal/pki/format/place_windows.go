package format

import (
	"fmt"
	"os"
	"syscall"
)

// identify returns what a file keeps when it is renamed or linked, and what a copy lacks.
func identify(f *os.File) (string, error) {
	var info syscall.ByHandleFileInformation
	err := syscall.GetFileInformationByHandle(syscall.Handle(f.Fd()), &info)
	return fmt.Sprint(info.VolumeSerialNumber, info.FileIndexHigh, info.FileIndexLow), err
}
