package wire

import (
	"path"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// The claims by which RustFS marks a key whose policies it has fixed, and one that has a further limit.
const (
	fixedPoliciesClaim = "x-rustfs-internal-federated-policy"
	boundaryClaim      = "x-rustfs-internal-federated-boundary"
)

// ReadSignIns returns, by access key, what the keys of an export keep of an identity provider's sign-in. Mappings are
// the policies of each user's last sign-in. A sign-in has no Policies if its role or its claims decide those.
// A key is left out if the export does not show all that limits it.
func ReadSignIns(zipped []byte, mappings map[string][]string) (map[string]iam.Federation, error) {
	archive, err := openArchive(zipped)
	if err != nil {
		return nil, err
	}
	signIns := map[string]iam.Federation{}
	readMember(archive, keysMember, func(accessKey string, key claimedKey) error {
		signIn := iam.Federation{RoleARN: key.claim("roleArn"), Claims: map[string][]string{}}
		switch {
		case key.claim("sub") == "" || key.Claims[boundaryClaim] != nil:
			return nil
		case key.Claims[fixedPoliciesClaim] != nil:
			signIn.RoleARN, signIn.Policies = "", SplitNames(key.claim("policy"))
		case key.claim("iss") == "rustfs-oidc":
			return nil // Releases differ on a key that an earlier one made.
		case signIn.RoleARN == "":
			for _, name := range mappings[key.Parent] {
				signIn.Policies = append(signIn.Policies, StoredPolicyName(name))
			}
		}
		for name, value := range key.Claims {
			signIn.Claims[name] = ClaimTexts(value)
		}
		signIns[accessKey] = signIn
		return nil
	})
	return signIns, archive.err
}

// StoredPolicyName returns the policy that MinIO finds for a name in a claim. It reads the name as a path, and so takes
// a group's full path, such as /data, for the policy data. The built-in policies are not stored, and not found so.
func StoredPolicyName(claimed string) string {
	stored := strings.TrimPrefix(path.Clean("/"+claimed), "/")
	if policy.IsBuiltin(stored) {
		return claimed
	}
	return stored
}

// claimedKey is a key of an export with all of its claims.
type claimedKey struct {
	Parent string         `json:"parent"`
	Claims map[string]any `json:"claims"`
}

func (k claimedKey) claim(name string) string { return strings.Join(ClaimTexts(k.Claims[name]), "") }
