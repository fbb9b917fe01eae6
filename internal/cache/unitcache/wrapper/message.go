package wrapper

import (
	"io"
)

// Call is one command of cargo's.
type Call struct {
	// Role is the link by which we were started.
	Role      string
	Dir       string
	Args, Env []string
}

// Reply is how a command ended and what it printed.
type Reply struct {
	Status         int
	Stdout, Stderr []byte
}

// Encode is the inverse of DecodeCall.
func (c Call) Encode() []byte {
	return Join([]byte(c.Role), []byte(c.Dir), joinTexts(c.Args), joinTexts(c.Env))
}

// Identity tells a call from the others of the same build.
func (c Call) Identity() []byte { return Join([]byte(c.Dir), joinTexts(c.Args)) }

// DecodeCall returns a Call without a Role if the message is none.
func DecodeCall(message []byte) Call {
	parts := split(message)
	if len(parts) != 4 {
		return Call{}
	}
	return Call{Role: string(parts[0]), Dir: string(parts[1]), Args: splitTexts(parts[2]), Env: splitTexts(parts[3])}
}

// Encode gives the message that the wrapper reads.
func (r Reply) Encode() []byte { return Join([]byte{byte(r.Status)}, r.Stdout, r.Stderr) }

// DecodeReply returns Refused if the message is no Reply.
func DecodeReply(message []byte) Reply {
	parts := split(message)
	if len(parts) != 3 || len(parts[0]) != 1 {
		return Refused
	}
	return Reply{Status: int(parts[0][0]), Stdout: parts[1], Stderr: parts[2]}
}

// Send writes one message.
func Send(to io.Writer, message []byte) error {
	_, err := to.Write(Join(message))
	return err
}

// Receive reads one message.
func Receive(from io.Reader) ([]byte, error) {
	var head [lengthSize]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return nil, err
	}
	message := make([]byte, length(head[:]))
	_, err := io.ReadFull(from, message)
	return message, err
}

const lengthSize = 4

// Join puts its length before each part. Package encoding/binary would delay our init until after reflect's.
func Join(parts ...[]byte) []byte {
	var joined []byte
	for _, part := range parts {
		n := len(part)
		joined = append(append(joined, byte(n), byte(n>>8), byte(n>>16), byte(n>>24)), part...)
	}
	return joined
}

func length(head []byte) int {
	return int(head[0]) | int(head[1])<<8 | int(head[2])<<16 | int(head[3])<<24
}

func split(joined []byte) [][]byte {
	var parts [][]byte
	for len(joined) >= lengthSize {
		end := lengthSize + length(joined)
		if end > len(joined) {
			return nil
		}
		parts, joined = append(parts, joined[lengthSize:end]), joined[end:]
	}
	return parts
}

func joinTexts(texts []string) []byte {
	parts := make([][]byte, len(texts))
	for i, text := range texts {
		parts[i] = []byte(text)
	}
	return Join(parts...)
}

func splitTexts(joined []byte) []string {
	var texts []string
	for _, part := range split(joined) {
		texts = append(texts, string(part))
	}
	return texts
}
