package wire

import "testing"

// No address here is dialled.
func TestDiallingBeyondLoopbackNeedsTLS(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:4222": false, "localhost:4222": false, "[::1]:4222": false,
		"0.0.0.0:4222": true, "192.0.2.1:4222": true, "localhost.example:4222": true,
	} {
		if local, secure, err := readURL("nats://127.0.0.1:1,nats://" + address); err != nil || secure != want || local == want {
			t.Errorf("dialling %s: local %t, TLS %t, %v", address, local, secure, err)
		}
	}
}
