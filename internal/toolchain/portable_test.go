package toolchain

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"strings"
	"testing"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
)

func TestACompilerForMacOSIsRefusedByName(t *testing.T) {
	var program bytes.Buffer
	_ = binary.Write(&program, binary.LittleEndian, macho.FileHeader{Magic: macho.Magic64, Cpu: macho.CpuArm64, Type: macho.TypeExec})
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"bin/rustc": program.String() + "\x00\x00\x00\x00"})
	if _, _, err := FilesOf(dir); !fault.IsInput(err) || !strings.Contains(err.Error(), "is a compiler for macOS") {
		t.Errorf("got %v", err)
	}
}
