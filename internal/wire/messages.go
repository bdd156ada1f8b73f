package wire

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// AddUserRequest creates or overwrites a user. MinIO reads a missing status as disabled.
type AddUserRequest struct {
	SecretKey string     `json:"secretKey"`
	Status    iam.Status `json:"status"`
}

// UserInfo describes a user.
type UserInfo struct {
	// PolicyName is a comma list.
	PolicyName string     `json:"policyName,omitempty"`
	Status     iam.Status `json:"status"`
	MemberOf   []string   `json:"memberOf,omitempty"`
	UpdatedAt  time.Time  `json:"updatedAt,omitzero"`
}

// GroupMembersRequest adds or removes members. RustFS needs all four fields, and Members never null.
// With IsRemove and no members it deletes the group.
type GroupMembersRequest struct {
	Group       string     `json:"group"`
	Members     []string   `json:"members"`
	GroupStatus iam.Status `json:"groupStatus"`
	IsRemove    bool       `json:"isRemove"`
}

// GroupInfo describes a group.
type GroupInfo struct {
	Name    string     `json:"name"`
	Status  iam.Status `json:"status"`
	Members []string   `json:"members"`
	// Policy is a comma list.
	Policy    string    `json:"policy"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// PolicyDocuments maps names to documents.
type PolicyDocuments map[string]*policy.Document

// PolicyInfo wraps a document. Field names match without regard to case, so it reads both dialects.
type PolicyInfo struct {
	PolicyName string           `json:"PolicyName"`
	Policy     *policy.Document `json:"Policy"`
}

// AssociationRequest attaches or detaches policies, for a user or for a group.
type AssociationRequest struct {
	Policies []string `json:"policies"`
	User     string   `json:"user,omitempty"`
	Group    string   `json:"group,omitempty"`
}

// AssociationReply lists what really changed.
type AssociationReply struct {
	Attached  []string  `json:"policiesAttached,omitempty"`
	Detached  []string  `json:"policiesDetached,omitempty"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// EntitiesReply says who holds which policy.
type EntitiesReply struct {
	Timestamp      time.Time       `json:"timestamp"`
	UserMappings   []UserMapping   `json:"userMappings,omitempty"`
	GroupMappings  []GroupMapping  `json:"groupMappings,omitempty"`
	PolicyMappings []PolicyMapping `json:"policyMappings,omitempty"`
}

// UserMapping lists a user's policies.
type UserMapping struct {
	User     string         `json:"user"`
	Policies []string       `json:"policies"`
	MemberOf []GroupMapping `json:"memberOfMappings,omitempty"`
}

// GroupMapping lists a group's policies.
type GroupMapping struct {
	Group    string   `json:"group"`
	Policies []string `json:"policies"`
}

// PolicyMapping lists a policy's holders.
type PolicyMapping struct {
	Policy string   `json:"policy"`
	Users  []string `json:"users"`
	Groups []string `json:"groups"`
}

// AccountInfo names the identity behind the signer. The dialects spell the field differently.
type AccountInfo struct {
	MinIOName  string `json:"AccountName,omitempty"`
	RustFSName string `json:"account_name,omitempty"`
	// Policy is the identity's merged policy: an object from MinIO, a string from RustFS.
	Policy json.RawMessage `json:"Policy,omitempty"`
	SessionClaims
}

// SessionClaims is what the bundled server adds to the account of a federated session, whose token repeats only some
// of its claims.
type SessionClaims struct {
	Claims map[string][]string `json:"rcadmClaims,omitempty"`
}

// NodeVersions is the part of MinIO's server information that says what each node runs, and whether it has
// a directory.
type NodeVersions struct {
	Servers []struct {
		Version string `json:"version"`
	} `json:"servers"`
	Services struct {
		// LDAP has a status only if the server has a directory.
		LDAP struct {
			Status string `json:"status"`
		} `json:"ldap"`
	} `json:"services"`
}

// RevokedCount is RustFS's report of how many sessions it ended.
type RevokedCount struct {
	Revoked int `json:"revoked"`
}

// SplitNames reads a comma list as a sorted set.
func SplitNames(list string) []string {
	var names []string
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return iam.NameSet(names)
}
