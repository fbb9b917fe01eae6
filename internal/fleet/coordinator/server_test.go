package coordinator

import (
	"strings"
	"testing"

	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
)

// No address here is listened on.
func TestListeningBeyondLoopbackNeedsTLS(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:4222": false, "localhost:4222": false, "[::1]:4222": false,
		"0.0.0.0:4222": true, ":4222": true, "192.0.2.1:4222": true, "localhost.example:4222": true,
	} {
		settings, secure, err := listenSettings(address, false, wire.RosterOf(home.At(t.TempDir())))
		if err != nil || secure != want || strings.Contains(settings, "tls {") != want {
			t.Errorf("listening on %s: %q, %v", address, settings, err)
		}
	}
}
