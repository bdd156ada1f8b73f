package plan_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
	"github.com/rcadm/rcadm/pkg/policy"
)

func (r *rig) application(file, granted string) plan.Application {
	return plan.Application{
		Name: "invoices", Grants: []grant.Grant{must(grant.Parse(granted))(r)},
		Write: []manifest.Target{{Format: manifest.Dotenv, Path: filepath.Join(r.folder, file)}},
	}
}

func (r *rig) onboard(app plan.Application) *plan.Onboarded {
	r.Helper()
	r.requests, r.writes = nil, nil
	return must(plan.Onboard(context.Background(), r.Client, app, r.options))(r)
}

func (r *rig) savedKey(file string) aws.Credentials {
	saved := r.saved(file)
	return aws.Credentials{AccessKeyID: saved.AccessKey, SecretAccessKey: saved.SecretKey}
}

func TestOnboard(t *testing.T) { testOnboard(t, bundled) }

func testOnboard(t *testing.T, start starter) {
	r := newRig(t, start)
	app := r.application("app.env", "rw:books/2027/")
	isSlowToOpen := must(r.Server(t.Context()))(t).Routes.SlowSealedReplies
	r.intercept = func(request *http.Request, route string) (*http.Response, error) {
		if route != "list-service-accounts" || !isSlowToOpen {
			return nil, nil
		}
		// The size of this reply must be enough to show that the new key is alone.
		response := must(http.DefaultTransport.RoundTrip(request))(t)
		defer response.Body.Close()
		blanked := *response
		blanked.Body = io.NopCloser(strings.NewReader(strings.Repeat("x", len(must(io.ReadAll(response.Body))(t)))))
		return &blanked, nil
	}
	first := r.onboard(app)
	r.intercept = nil
	requests := slices.Clone(r.requests)
	for slow, isNeeded := range map[string]bool{
		"export-iam": false, "list-users": false,
		// Without a route to revoke, only this shows the sessions that an earlier user of the name has left.
		"list-access-keys-bulk": must(r.Server(t.Context()))(t).Sessions.RevokesByImport,
	} {
		if slices.Contains(requests, slow) != isNeeded {
			t.Errorf("whether onboarding a new application called %s: %t", slow, !isNeeded)
		}
	}
	key := r.savedKey("app.env")
	if first.AccessKey != key.AccessKeyID || len(first.Secrets) > 0 {
		t.Errorf("the result is %+v, and the file has %s", first, key.AccessKeyID)
	}
	if !r.serves(key, "PUT", "books/2027/x") || r.serves(key, "PUT", "books/2026/x") {
		t.Error("the key cannot write to exactly its folder")
	}
	stored := must(r.ServiceAccount(t.Context(), key.AccessKeyID))(t)
	if stored.Expiration == nil || time.Until(*stored.Expiration).Round(24*time.Hour) != plan.DefaultApplicationExpiry {
		t.Errorf("the key expires at %v", stored.Expiration)
	}
	if again := r.onboard(app); again.Changed || len(r.writes) > 0 || again.AccessKey != first.AccessKey {
		t.Errorf("a second run gave %+v and sent %v", again, r.writes)
	}

	r.options.Now = func() time.Time { return time.Now().Add(61 * 24 * time.Hour) }
	renewal := r.onboard(app)
	renewed := r.savedKey("app.env")
	if renewal.Summary.Rotate != 1 || renewed == key || renewal.AccessKey != renewed.AccessKeyID {
		t.Errorf("with 29 days left it did %+v", renewal)
	}
	r.signsIn(key.AccessKeyID, key.SecretAccessKey)

	r.onboard(r.application("app.env", "ro:books"))
	if r.savedKey("app.env") != renewed || r.serves(renewed, "PUT", "books/2027/x") {
		t.Error("other grants did not narrow the same key")
	}
}

func TestOnboardRefusesTheNameOfRootOrAKey(t *testing.T) { testOnboardOfTakenNames(t, bundled) }

// An import that went on after it was refused the user would make a key with the rights of whoever has the name.
func testOnboardOfTakenNames(t *testing.T, start starter) {
	r := newRig(t, start)
	root := must(r.WhoAmI(t.Context()))(t).User
	key := must(r.CreateServiceAccount(t.Context(), client.NewServiceAccount{AccessKey: "taken"}))(t)
	everything := must(policy.Parse([]byte(`{"Version":"2012-10-17","Statement":[
		{"Effect":"Allow","Action":["admin:*"]},{"Effect":"Allow","Action":["s3:*"],"Resource":["arn:aws:s3:::*"]}]}`)))(t)
	must(r.PutPolicy(t.Context(), "everything", everything))(t)
	admin := must(r.AddUser(t.Context(), client.NewUser{Name: "operator", Policies: []string{"everything"}}))(t)
	for _, caller := range []*client.Client{r.Client, r.As(admin.Name, admin.SecretKey)} {
		for _, name := range []string{root, key.AccessKey} {
			app := r.application("", "rw:books")
			app.Name, app.Write = name, nil
			result, err := plan.Onboard(t.Context(), caller, app, r.options)
			keys := must(r.AccessKeys(t.Context()))(t)
			if err == nil || len(keys) != 1 || result != nil && len(result.Secrets) > 0 {
				t.Errorf("onboarding %s gave %+v and left the keys %v, with the error %v", name, result, keys, err)
			}
			t.Log(err)
		}
	}
	r.signsIn(key.AccessKey, key.SecretKey)
}

// isImportOfUser tells Onboard's import from the empty one that asks whether it may import.
func isImportOfUser(request *http.Request, route string) bool {
	if !strings.HasPrefix(route, "import-iam") {
		return false
	}
	body, _ := request.GetBody()
	zipped, _ := io.ReadAll(body)
	imported, err := wire.ReadArchive(zipped)
	return err == nil && len(imported.Users) > 0
}

// withoutImport answers as a server does to a caller who may not import.
func withoutImport(request *http.Request, route string) *http.Response {
	if !strings.HasPrefix(route, "import-iam") {
		return nil
	}
	refusal := `{"Code":"AccessDenied","Message":"Access Denied."}`
	return &http.Response{
		StatusCode: http.StatusForbidden, Request: request, Body: io.NopCloser(strings.NewReader(refusal)),
	}
}

func TestOnboardFinishesAfterAFailureAtAnyWrite(t *testing.T) {
	for _, failing := range []string{"books", "import", "add-user", "set-user-or-group-policy", "add-service-account"} {
		t.Run(failing, func(t *testing.T) {
			r := newRig(t, bundled)
			app := r.application("app.env", "rw:books")
			r.intercept = func(request *http.Request, route string) (*http.Response, error) {
				switch {
				case failing == "import" && isImportOfUser(request, route),
					route == failing && request.Method == http.MethodPut:
					return loseReply(request)
				case failing == "import":
					return nil, nil
				default:
					return withoutImport(request, route), nil
				}
			}
			if _, err := plan.Onboard(t.Context(), r.Client, app, r.options); err == nil {
				t.Fatal("no write failed")
			}
			r.intercept = nil
			if failing == "import" {
				// A real server that stops during an import has made the key before the attachment.
				succeed(t, r.Writer().PutPolicies(t.Context(), client.Holder{User: app.Name}, nil))
			}
			r.onboard(app)
			if !r.serves(r.savedKey("app.env"), "PUT", "books/x") || len(r.state().ServiceAccounts) != 1 {
				t.Errorf("the keys are %v", r.state().ServiceAccounts)
			}
		})
	}
}

func TestOnboardGivesWayToARunThatMadeTheSameUser(t *testing.T) {
	r := newRig(t, bundled)
	r.intercept = func(request *http.Request, route string) (*http.Response, error) {
		if !isImportOfUser(request, route) {
			return nil, nil
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		succeed(t, r.Writer().PutUser(request.Context(), "invoices", "the-rivals-secret", iam.Enabled))
		return response, err
	}
	_, err := plan.Onboard(t.Context(), r.Client, r.application("app.env", "rw:books"), r.options)
	if keys := r.state().ServiceAccounts; !errors.Is(err, iam.Conflict) || len(keys) > 0 {
		t.Errorf("it left %v, with the error %v", keys, err)
	}
}

func TestAFirstOnboardNeedsNoRightToListKeys(t *testing.T) {
	r := newRig(t, bundled)
	r.intercept = func(_ *http.Request, route string) (*http.Response, error) {
		if route != wire.ListServiceAccounts.Path {
			return nil, nil
		}
		refusal := io.NopCloser(strings.NewReader(`{"Code": "AccessDenied"}`))
		return &http.Response{StatusCode: http.StatusForbidden, Body: refusal}, nil
	}
	r.onboard(r.application("app.env", "rw:books"))
	if !r.serves(r.savedKey("app.env"), "PUT", "books/x") {
		t.Error("the file's key does not work")
	}
}

func TestALeftoverGrantPolicyDoesNotMakeALaterUserAnApplication(t *testing.T) {
	r := newRig(t, bundled)
	r.onboard(r.application("app.env", "rw:books"))
	succeed(t, r.RemoveUser(t.Context(), "invoices")) // As mc and rc do, this leaves the policy.
	succeed(t, r.Writer().PutUser(t.Context(), "invoices", givenSecret, iam.Enabled))
	_, err := plan.Onboard(t.Context(), r.Client, r.application("app.env", "rw:books"), r.options)
	stranger := aws.Credentials{AccessKeyID: "invoices", SecretAccessKey: givenSecret}
	if !errors.Is(err, iam.NameTaken) || r.serves(stranger, "PUT", "books/x") {
		t.Errorf("the error is %v", err)
	}
	r.apply("version: 1\nusers: {invoices: }")
	if r.state().Policies[manifest.UserGrantPolicy("invoices")] != nil {
		t.Error("a manifest without grants left the policy")
	}
}
