package waves

import (
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/openid/openidtest"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// counts is how many waves a command takes on each product.
type counts struct{ bundled, minIO, rustFS int }

func everywhere(waves int) counts { return counts{waves, waves, waves} }

func (c counts) on(product backend.Product) int {
	return map[backend.Product]int{backend.Bundled: c.bundled, backend.MinIO: c.minIO, backend.RustFS: c.rustFS}[product]
}

type command struct {
	line string
	most counts
}

// fixture is what the server holds before the commands run.
func fixture() []string {
	return []string{
		"policy create ledger @policy.json", "bucket create ledger",
		"user add alice throwaway-secret --policy ledger", "user add bob throwaway-secret",
		"user add erin throwaway-secret", "group add team bob erin", "policy attach ledger --group team",
		"bucket create public", "bucket anonymous public read",
		"sa create --target-user alice --access-key " + generatedKey,
		"sa create --target-user alice --access-key disabled", "sa disable disabled",
		"sa create --target-user alice --access-key narrowed --policy @policy.json",
		"sa create --target-user alice --access-key inheriting",
	}
}

// generatedKey has the form of an access key that a server makes.
const generatedKey = "THROWAWAY0ACCESS0KEY"

// reads lists the commands that change nothing, with their waves when the question is new. Asked again, each takes one,
// since what it needed is sent at once. A comment says why a new question takes more than one, or two for can-i.
func reads() []command {
	return []command{
		{"ready", everywhere(1)},
		{"whoami", everywhere(1)},
		{"user list", everywhere(1)},
		{"user info alice", everywhere(1)},
		{"group info team", everywhere(1)},
		{"policy list", everywhere(1)},
		{"policy info ledger", everywhere(1)},
		{"policy entities ledger", everywhere(1)},
		{"bucket info ledger", everywhere(1)},
		{"bucket policy get public", everywhere(1)},
		{"sa list --user alice", everywhere(1)},
		{"sa list --all", everywhere(1)},
		{"sa info narrowed", everywhere(1)},
		{"sts list --user bob", everywhere(1)},
		{"oidc list", everywhere(1)},
		{"who-can s3:GetObject s3://ledger/a", everywhere(1)},
		{"can-i s3:GetObject s3://ledger/a", everywhere(1)},
		{"sts assume-role", everywhere(1)},
		{"sts assume-role -o env", everywhere(1)},
		{"sts assume-role --policy @policy.json", everywhere(1)},

		// MinIO says that a key with an empty policy inherits. The listing of its parent's keys tells otherwise.
		{"sa info inheriting", counts{1, 2, 1}},
		// MinIO may list sessions that were revoked, which a second listing tells apart.
		{"sts list --user alice", counts{1, 2, 1}},
		// The first reply names the groups or buckets to read. No route gives their details in bulk.
		{"user info bob", everywhere(2)},
		{"group list", everywhere(2)},
		{"bucket list", everywhere(2)},
		{"who-can s3:GetObject s3://*/a", everywhere(2)},
		{"export", everywhere(2)},
		{"access alice", everywhere(2)},
		{"audit", everywhere(2)},
		{"plan -f @manifest.yaml", counts{2, 1, 2}},

		{"can-i s3:GetObject s3://ledger/a --as alice", everywhere(2)},
		// Each record names the next: key, user, group, policy. The real servers have a route that names a user's
		// policies through its groups, but MinIO encrypts its reply with Argon2id, and RustFS reads every user for it.
		{"can-i s3:GetObject s3://ledger/a --as bob", counts{2, 3, 3}},
		{"can-i s3:GetObject s3://ledger/a --as " + generatedKey, everywhere(3)},
		// RustFS logs an internal error if a user's name is tried as a key, so there a chosen one is first tried as a user.
		{"can-i s3:GetObject s3://ledger/a --as narrowed", counts{3, 3, 4}},
		// This user is new, but its group is not.
		{"can-i s3:GetObject s3://ledger/a --as erin", everywhere(2)},
	}
}

// changes lists the other commands in the order in which they run. A comment says why one takes more than two waves.
func changes() []command {
	return []command{
		// A real server can hold policies for a name that has no user, so the new user is read back.
		{"user add carol throwaway-secret", counts{2, 3, 3}},
		// No route both makes a user and attaches its policies.
		{"user add dave throwaway-secret --policy ledger", everywhere(3)},
		{"user disable dave", everywhere(2)},
		{"user enable dave", everywhere(2)},
		{"group add crew carol", counts{2, 3, 3}}, // As is a new group, for the same reason.
		// On RustFS an edit of a group is read back, since a parallel one can undo it.
		{"group add-members crew dave", counts{2, 2, 3}},
		{"group remove-members crew dave carol", counts{2, 2, 3}},
		{"group disable crew", counts{2, 2, 3}},
		{"group enable crew", counts{2, 2, 3}},
		{"group remove crew", everywhere(2)},
		{"policy create spare @policy.json", everywhere(2)},
		{"policy create granted --grant rw:ledger", everywhere(2)},
		// On RustFS one attachment can undo another, so it is read back.
		{"policy attach spare --user carol", counts{2, 2, 3}},
		{"policy detach spare --user carol", counts{2, 2, 3}},
		{"policy set ledger --user carol", everywhere(2)},
		{"policy remove spare", everywhere(2)},
		{"bucket create reports", everywhere(2)},
		// Another edit of the same policy could undo this one, so it is read back.
		{"bucket anonymous reports read", everywhere(3)},
		{"bucket policy remove reports", everywhere(2)},
		{"bucket policy set public @private.json", everywhere(2)},
		{"sa create --target-user alice --name ci", everywhere(2)},
		{"sa create --target-user alice --access-key chosen --grant rw:ledger -o dotenv", everywhere(2)},
		// An edit is read back. A change of status alone is so only on MinIO, which may drop the key's policy.
		{"sa update chosen --name renamed", everywhere(3)},
		{"sa update chosen --policy @policy.json", everywhere(3)},
		{"sa update chosen --grant rw:ledger", everywhere(3)},
		// The session's policy depends on which server this is, and no write goes by a guess.
		{"sts assume-role --grant rw:ledger", everywhere(2)},
		{"sa enable disabled", counts{2, 3, 2}},
		// These say what still signs in as the user, which is certain only once the key or the sessions have stopped.
		{"sa disable chosen", everywhere(3)},
		{"sa remove chosen", everywhere(3)},
		{"sts revoke --user bob", everywhere(3)},
		{"sts revoke --user alice", everywhere(3)},
		// MinIO's route to revoke does not say whether it ended any session, so the keys are read after it.
		{"user rotate dave --out @dave.env -o dotenv", counts{3, 4, 3}},
		// MinIO would revive a removed user's sessions with the name, so the user stays unless they have ended.
		{"user remove dave", counts{2, 3, 2}},
		// The key names its parent. Then the successor is made, signs in and is saved, and only then the old key ends.
		{"sa rotate " + generatedKey + " --grace 0 --out @rotated.env -o dotenv", everywhere(5)},
		// A grace period is an edit of the old key, which is read back.
		{"sa rotate narrowed --out @rotated2.env -o dotenv", everywhere(6)},
		{"sa rotate inheriting --grant rw:ledger --out @rotated3.env -o dotenv", everywhere(6)},
		// One import makes the user and its key. No server has a conditional write, so it looks for the user once more
		// before that, beside the writes of the bucket and the policy, and for a rival run's key afterwards.
		{"onboard shop --grant rw:shop -o dotenv --out @shop.env", everywhere(4)},
		{"onboard shop --grant rw:shop -o dotenv --out @shop.env", everywhere(1)},
		// The server removes the policy of its grants only once the user is gone.
		{"user remove shop", counts{3, 4, 3}},
		{"apply -f @manifest.yaml --yes", everywhere(2)},
	}
}

func countWaves(t *testing.T, product backend.Product, server target) {
	s := newStage(t, server)
	s.write(t, "manifest.yaml", "version: 1\nusers:\n  alice: {secret: {env: SECRET}, policies: [readonly]}\n")
	s.write(t, "private.json", `{"Version":"2012-10-17","Statement":[
		{"Effect":"Deny","Principal":"*","Action":["s3:DeleteObject"],"Resource":["arn:aws:s3:::public/*"]}]}`)
	for _, line := range fixture() {
		s.run(t, line)
	}
	alice := s
	alice.accessKey, alice.secretKey = "alice", "throwaway-secret"
	alice.run(t, "sts assume-role")
	for _, command := range reads() {
		s.checkWaves(t, command.line, command.most.on(product))
		s.checkWaves(t, command.line, 1)
	}
	for _, command := range changes() {
		s.checkWaves(t, command.line, command.most.on(product))
	}
	// An earlier rotation tells whose key its successor is. Where a bucket's Deny can name a key, the policy of a
	// bucket that was made since then takes one more.
	for _, most := range []counts{{5, 4, 5}, everywhere(4)} {
		line := "sa rotate " + s.savedKey(t, "rotated.env") + " --grace 0 --out @rotated.env -o dotenv"
		s.checkWaves(t, line, most.on(product))
	}
	s.checkWaves(t, "sa rotate "+s.savedKey(t, "rotated2.env")+" --out @rotated2.env -o dotenv", 5)

	// A renewed key signs in beside the look for a rival run's.
	const onboard = "onboard till --grant rw:shop -o dotenv --out @till.env"
	s.run(t, onboard)
	due := s.savedKey(t, "till.env")
	s.checkWaves(t, "sa update "+due+" --expiry 100d", 3)
	s.checkWaves(t, "sa update "+due+" --expiry 1d", 4)            // A listing tells whether it is the key in use.
	s.run(t, "sa update "+due+" --description onboard-expiry=90d") // As if 89 days had passed.
	// Only once the key is known to be due are the buckets' policies read, for a Deny that names it.
	s.checkWaves(t, onboard, counts{4, 3, 4}.on(product))
	if s.savedKey(t, "till.env") == due {
		t.Error("the key was not renewed")
	}
}

func (s stage) savedKey(t *testing.T, name string) string {
	file := secretfile.Target{Format: secretfile.Dotenv, Path: filepath.Join(s.folder, name)}
	return must.Get(file.Read())(t).AccessKey
}

func (s stage) checkWaves(t *testing.T, line string, most int) {
	t.Helper()
	result := s.run(t, line)
	t.Logf("%d waves: %s\n%s", len(result.waves), line, result)
	if len(result.waves) == 0 || len(result.waves) > most {
		t.Errorf("rcadm %s took %d waves, and may take %d\n%s", line, len(result.waves), most, result)
	} else if late := result.lateHandshakes(); late > 0 {
		t.Errorf("rcadm %s had %d requests wait for a handshake after the first wave\n%s", line, late, result)
	}
}

func TestWavesOnTheBundledServer(t *testing.T) { countWaves(t, backend.Bundled, bundled(t)) }

// A CI job's first command is usually this one, so nothing is remembered yet.
func TestAWebIdentityTakesOneWaveOnAServerNeverSeen(t *testing.T) {
	s, issuer := newStage(t, bundled(t)), openidtest.Start(t)
	admin, err := client.New(client.Config{
		Endpoint: s.url, Credentials: credentials.NewStaticCredentialsProvider(s.accessKey, s.secretKey, ""),
	})
	if err == nil {
		_, _, err = admin.SetProvider(t.Context(), iam.OpenIDProvider{
			Name: "ci", ConfigURL: issuer.URL, ClientID: openidtest.ClientID, RolePolicies: []string{"readonly"},
		}, client.SettingOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	s.write(t, "id.jwt", issuer.Token(nil))
	if result := s.run(t, "sts web-identity --token-file @id.jwt -o env"); len(result.waves) != 1 {
		t.Errorf("it took these waves:\n%s", result)
	}
}
