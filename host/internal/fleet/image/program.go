package image

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strings"
)

const mainPackage = "github.com/slipway/slipway/cmd/slipway"

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// Program is a build of the CLI that needs no other file in order to run.
type Program struct {
	// Arch is as Go and OCI name it.
	Arch string
	Data []byte
}

// ReadProgram reads a file, and says why it would not run in the image, if it would not.
func ReadProgram(path string) (Program, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Program{}, err
	}
	arch, err := staticArch(data)
	if err == nil {
		err = checkBuild(data)
	}
	if err != nil {
		return Program{}, fmt.Errorf("%s %w", path, err)
	}
	return Program{Arch: arch, Data: data}, nil
}

// staticArch reads the ELF header. Its error follows the file's name.
func staticArch(data []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN || file.OSABI != elf.ELFOSABI_NONE && file.OSABI != elf.ELFOSABI_LINUX {
		return "", fault("is not a whole program for Linux")
	}
	arch := architectures[file.Machine]
	if arch == "" || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return "", fault("is for " + strings.TrimPrefix(file.Machine.String(), "EM_") + ", and not for amd64 or arm64")
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return "", fault("is linked dynamically, and the image has no libraries")
		} else if segment.Off+segment.Filesz > uint64(len(data)) {
			return "", fault("is cut short")
		}
	}
	return arch, nil
}

// checkBuild reads the record that Go leaves in a program.
func checkBuild(data []byte) error {
	info, err := buildinfo.Read(bytes.NewReader(data))
	if err != nil || info.Path != mainPackage {
		return fault("is not Slipway's CLI")
	}
	for _, setting := range info.Settings {
		if setting.Key == "-tags" && slices.Contains(strings.Split(setting.Value, ","), "embedded") {
			return nil
		}
	}
	return fault("carries no plugins, and the image has no Go to build them with")
}

// fault is what is wrong with a program.
type fault string

func (f fault) Error() string { return string(f) }
