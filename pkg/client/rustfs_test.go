package client_test

import (
	"errors"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
	"github.com/rcadm/rcadm/pkg/sts"
)

const scenarioSecret = "throwaway-secret"

// The recordings pin the RustFS dialect without the server. TestRecordRustFS makes them.
func TestRecordedRustFS(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(recordingFolder, "*.jsonl"))
	if len(paths) < 2 {
		t.Fatalf("recordings: %v", paths)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { rustFSScenario(t, loadRecording(t, path)) })
	}
}

// rustFSScenario goes through every operation twice: in clear, as on loopback, and encrypted, as across a network.
func rustFSScenario(t *testing.T, server http.RoundTripper) {
	for _, endpoint := range []string{"http://localhost:9000", "http://rustfs.test:9000"} {
		s := scenario{T: t, endpoint: endpoint, http: &http.Client{Transport: server}}
		root := s.signIn(peertest.RootUser, peertest.RootPassword)
		s.identities(root)
		s.keys(root)
		s.cleanUp(root)
	}
}

type scenario struct {
	*testing.T
	endpoint string
	http     *http.Client
}

func (s scenario) config(accessKey, secret string) client.Config {
	config := configFor(s.endpoint, accessKey, secret)
	config.HTTPClient = s.http
	return config
}

// signIn probes first, so that which prefix a read takes does not depend on timing.
func (s scenario) signIn(accessKey, secret string) *client.Client {
	admin := connect(s, s.config(accessKey, secret))
	dialect, err := admin.Product(s.Context())
	s.equal(dialect, policy.RustFS, err)
	return admin
}

func (s scenario) equal(got, want any, err error) {
	s.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		s.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func (s scenario) fails(err error, code iam.Code) {
	s.Helper()
	if !errors.Is(err, code) {
		s.Fatalf("got %v, want %s", err, code)
	}
}

func (s scenario) policy(text string) *policy.Document {
	document, err := policy.Parse([]byte(text))
	s.equal(nil, nil, err)
	return document
}

func (s scenario) identities(root *client.Client) {
	ctx := s.Context()
	s.equal(nil, nil, root.Ready(ctx))
	me, err := root.WhoAmI(ctx)
	s.equal(me.Type, iam.TypeRoot, err)

	ownKeys := s.policy(`{"Version":"2012-10-17",` +
		`"Statement":[{"Effect":"Allow","Action":["admin:UpdateServiceAccount"]}]}`)
	for _, want := range []bool{true, false} {
		changed, err := root.PutPolicy(ctx, "own-keys", ownKeys)
		s.equal(changed, want, err)
	}
	_, err = root.Policy(ctx, "absent")
	s.fails(err, iam.NoSuchPolicy)
	policies, err := root.Policies(ctx)
	s.equal(len(policies) > 5, true, err)

	_, err = root.User(ctx, "alice")
	s.fails(err, iam.NoSuchUser)
	// These are the writes of AddUser, which also reads the user at a moment that depends on timing.
	s.equal(nil, nil, root.Writer().PutUser(ctx, "alice", scenarioSecret, iam.Enabled))
	s.equal(nil, nil, root.Writer().PutPolicies(ctx, client.Holder{User: "alice"}, []string{"readwrite"}))
	_, err = root.AddUser(ctx, client.NewUser{Name: peertest.RootUser, SecretKey: scenarioSecret})
	s.fails(err, iam.NameTaken)
	_, _, err = root.AddGroup(ctx, "team", "nobody")
	s.fails(err, iam.NoSuchUser)
	_, changed, err := root.AddGroup(ctx, "team", "alice")
	s.equal(changed, true, err)
	attached, err := root.AttachPolicies(ctx, client.Holder{Group: "team"}, "own-keys")
	s.equal(attached.Policies, []string{"own-keys"}, err)
	holders, err := root.PolicyHolders(ctx, "own-keys")
	s.equal(holders, client.Holders{Users: []string{}, Groups: []string{"team"}}, err)
	s.fails(root.RemovePolicy(ctx, "own-keys"), iam.PolicyInUse)
	users, err := root.Users(ctx)
	s.equal(users, []iam.User{
		{Name: "alice", Status: iam.Enabled, Policies: []string{"readwrite"}, Groups: []string{"team"}},
	}, err)
	groups, err := root.Groups(ctx)
	s.equal(groups, []iam.Group{
		{Name: "team", Status: iam.Enabled, Members: []string{"alice"}, Policies: []string{"own-keys"}},
	}, err)

	_, err = s.signIn("alice", "wrong-secret").Users(ctx)
	s.fails(err, iam.WrongSecret)
	_, err = s.signIn("nobody", scenarioSecret).Users(ctx)
	s.fails(err, iam.UnknownAccessKey)
	_, err = s.signIn("alice", scenarioSecret).Users(ctx)
	s.fails(err, iam.AccessDenied)
	session, err := sts.AssumeRole{Server: s.config("alice", scenarioSecret), Duration: sts.MinDuration}.Retrieve(ctx)
	s.equal(strings.Count(session.SessionToken, "."), 2, err)
}

func (s scenario) keys(root *client.Client) {
	ctx, expiration := s.Context(), time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
	wanted := client.NewServiceAccount{
		TargetUser: "alice",
		AccessKey:  "alice-ci",
		SecretKey:  scenarioSecret,
		Name:       "ci",
		Policy:     s.policy(readLedger),
		Expiration: &expiration,
	}
	_, err := root.CreateServiceAccount(ctx, wanted)
	s.equal(nil, nil, err)
	_, err = root.CreateServiceAccount(ctx, wanted)
	s.fails(err, iam.NameTaken)
	_, err = root.ServiceAccount(ctx, "absent")
	s.fails(err, iam.NoSuchServiceAccount)
	_, err = root.ServiceAccount(ctx, "alice")
	s.fails(err, iam.NoSuchServiceAccount)
	_, err = sts.AssumeRole{Server: s.config("alice-ci", scenarioSecret)}.Retrieve(ctx)
	s.equal(err != nil && strings.Contains(err.Error(), "a service account cannot"), true, nil)

	_, changed, err := s.signIn("alice", scenarioSecret).
		UpdateServiceAccount(ctx, "alice-ci", client.KeyUpdate{Status: iam.Disabled})
	s.equal(changed, true, err)
	list, err := root.ServiceAccounts(ctx, "alice")
	s.equal(len(list.Keys), 1, err)
	key := list.Keys[0]
	s.equal(policy.Equal(key.Policy, wanted.Policy), true, nil)
	key.Policy = nil
	s.equal(key, iam.ServiceAccount{
		AccessKey: "alice-ci", ParentUser: "alice", Status: iam.Disabled, Name: "ci", Expiration: &expiration,
	}, nil)
	_, err = s.signIn("alice-ci", scenarioSecret).Users(ctx)
	s.fails(err, iam.KeyDisabled)

	s.equal(nil, nil, root.RemoveServiceAccount(ctx, "alice-ci"))
}

func (s scenario) cleanUp(root *client.Client) {
	ctx := s.Context()
	_, changed, err := root.SetUserStatus(ctx, "alice", iam.Disabled)
	s.equal(changed, true, err)
	_, changed, err = root.SetGroupStatus(ctx, "team", iam.Disabled)
	s.equal(changed, true, err)
	detached, err := root.DetachPolicies(ctx, client.Holder{Group: "team"}, "own-keys")
	s.equal(detached.Detached, []string{"own-keys"}, err)
	_, changed, err = root.RemoveMembers(ctx, "team", "alice")
	s.equal(changed, true, err)
	err = errors.Join(root.RemoveGroup(ctx, "team"), root.RemovePolicy(ctx, "own-keys"), root.RemoveUser(ctx, "alice"))
	s.equal(nil, nil, err)
	users, err := root.Users(ctx)
	s.equal(users, []iam.User{}, err)
}
