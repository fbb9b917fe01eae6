package compress

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

func TestStreamsAndBlocksAreOneFormat(t *testing.T) {
	plain := bytes.Repeat([]byte("warning: unused variable\n"), 100_000)
	var stream bytes.Buffer
	writer := Writer(&stream, Small)
	_, err := writer.Write(plain)
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	if got, err := Unpack(stream.Bytes()); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("a stream gave %d bytes, %v", len(got), err)
	}
	packed := Pack(plain)
	if got, err := io.ReadAll(Reader(bytes.NewReader(packed))); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("a block gave %d bytes, %v", len(got), err)
	}
	packed[len(packed)-1]++
	if _, err := Unpack(packed); err == nil {
		t.Error("damage went unnoticed")
	}
}
