package kit

import (
	"github.com/rcadm/rcadm/internal/cli/sessioncache"
	"github.com/rcadm/rcadm/internal/cli/ui"
)

// ForgetSessions follows a command that has ended sessions, which the cache would otherwise go on giving out.
func ForgetSessions(out *ui.Printer) {
	if err := sessioncache.Clear(); err != nil {
		out.Warn("cached sessions cannot be removed: %v", err)
	}
}
