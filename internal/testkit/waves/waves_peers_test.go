//go:build peers

package waves

import (
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
)

func realTarget(store peertest.Store) target {
	return target{store.URL, peertest.RootUser, peertest.RootPassword}
}

func TestWavesOnRealServers(t *testing.T) {
	for product, start := range peertest.Stores() {
		t.Run(string(product), func(t *testing.T) {
			t.Parallel()
			// MinIO refuses what is signed for another region, so this also checks that the region is remembered.
			countWaves(t, product, realTarget(start(t, "MINIO_SITE_REGION=eu-west-3")))
		})
	}
}

func TestAWrongMemoryOfARealServerChangesNothing(t *testing.T) {
	for product, start := range peertest.Stores() {
		t.Run(string(product), func(t *testing.T) {
			t.Parallel()
			checkWrongMemories(t, product, realTarget(start(t, "MINIO_SITE_REGION=eu-west-3")))
		})
	}
}

func TestStaleHintsChangeNoAnswerOfARealServer(t *testing.T) {
	for product, start := range peertest.Stores() {
		t.Run(string(product), func(t *testing.T) {
			t.Parallel()
			checkStaleHints(t, realTarget(start(t)))
		})
	}
}

// On the other servers only root makes keys for others, and root may import.
func TestWavesOnMinIOForACallerWhoMayNotImport(t *testing.T) {
	s := newStage(t, realTarget(peertest.MinIO(t)))
	s.write(t, "operator.json", `{"Version":"2012-10-17","Statement":[
		{"Effect":"Allow","Action":["admin:*"]}, {"Effect":"Deny","Action":["admin:ImportIAM"]},
		{"Effect":"Allow","Action":["s3:*"],"Resource":["arn:aws:s3:::*"]}]}`)
	s.run(t, "policy create operator @operator.json")
	s.run(t, "user add operator throwaway-secret --policy operator")
	s.accessKey, s.secretKey = "operator", "throwaway-secret"
	// The user, the end of any sessions left under its name, its attachment and its key come in turn.
	s.checkWaves(t, "onboard shop --grant rw:shop -o dotenv --out @shop.env", 7)
}

// A line that is repeated shows the question when it is new, and when it is asked again.
func TestWavesOnADirectory(t *testing.T) {
	s := newStage(t, realTarget(peertest.OpenLDAP(t).MinIO(t)))
	s.write(t, "wren.txt", peertest.LDAPPassword("wren"))
	s.run(t, "policy create ledger @policy.json")
	for _, command := range []struct {
		line string
		most int
	}{
		{"ldap info", 1},
		// This one finds out that there is a directory.
		{"policy attach ledger --user wren", 4},
		{"policy attach ledger --group " + peertest.LDAPStaff, 2},
		// A password is sent only once the server is known to be one that takes it.
		{"sts ldap wren --password-file @wren.txt -o env", 2},
		// MinIO describes a group without its members, so the people are listed and then looked up.
		{"user info wren", 4},
		{"user info wren", 1},
		{"group list", 4},
		{"group list", 1},
		// Only the export, which is never fetched on a guess, has the local users from before the directory.
		{"user list", 3},
		{"user list", 2},
		{"can-i s3:GetObject s3://ledger/a --as wren", 2},
		{"who-can s3:GetObject s3://ledger/a", 2},
		// The login that names the key's parent is checked against the DN.
		{"sa create --target-user wren", 3},
		// The login gives the DN, whose sessions are listed and ended, and then its keys are read. The first run
		// may also find that this release revokes only by import.
		{"sts revoke --user wren", 5},
		{"sts ldap wren --password-file @wren.txt -o env", 2},
		{"sts revoke --user wren", 4},
		{"policy detach ledger --user wren", 2},
	} {
		s.checkWaves(t, command.line, command.most)
	}
}
