package loopback_test

import (
	"testing"

	"github.com/rcadm/rcadm/internal/loopback"
)

func TestHost(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "127.0.0.1": true, "127.8.0.1": true, "::1": true,
		"": false, "0.0.0.0": false, "192.0.2.1": false, "localhost.example.com": false, "127.0.0.1.example.com": false,
	} {
		if loopback.Host(host) != want {
			t.Errorf("Host(%q) is not %v", host, want)
		}
	}
}
