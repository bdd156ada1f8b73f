package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"testing"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

func TestAUserDoesNotTakeASessionsPlaceOnRustFS(t *testing.T) {
	const session, free = "SESSION0123456789ABC", "UNUSED00123456789ABC"
	// Like RustFS, it knows a session by one route only, and adds a user of any name.
	var added atomic.Bool
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch route := path.Base(r.URL.Path); {
		case route == "temporary-account-info" && r.URL.Query().Get("accessKey") == session:
			fmt.Fprint(w, `{"parentUser":"alice","accountStatus":"on","expiration":"2100-01-01T00:00:00Z"}`)
		case route == "add-user":
			added.Store(true)
		case route == "list-service-accounts":
			fmt.Fprint(w, `{"accounts":[]}`)
		case route == "user-info" && added.Load():
			fmt.Fprint(w, `{"status":"enabled"}`)
		case route == "temporary-account-info", route == "user-info":
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, "<Error><Code>NoSuchResource</Code><Message>it does not exist</Message></Error>")
		}
	})
	config := configFor(url, "root", scenarioSecret)
	config.Dialect = policy.RustFS
	admin := connect(t, config)

	if _, err := admin.AddUser(t.Context(), client.NewUser{Name: session}); !errors.Is(err, iam.NameTaken) {
		t.Errorf("a session's access key: got %v, want %s", err, iam.NameTaken)
	}
	if _, err := admin.AddUser(t.Context(), client.NewUser{Name: free}); err != nil {
		t.Errorf("a free name of the same form: %v", err)
	}
}
