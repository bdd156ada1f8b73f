package wire

import (
	"encoding/json"
	"time"

	"github.com/rcadm/rcadm/pkg/iam"
)

// AddKeyRequest creates a service account. Unset fields are left out: RustFS gives zero values meanings of their own.
type AddKeyRequest struct {
	// Policy is an object. RustFS also takes it as a string.
	Policy      json.RawMessage `json:"policy,omitempty"`
	TargetUser  string          `json:"targetUser,omitempty"`
	AccessKey   string          `json:"accessKey,omitempty"`
	SecretKey   string          `json:"secretKey,omitempty"`
	Name        string          `json:"name,omitempty"`
	Description string          `json:"description,omitempty"`
	Expiration  *time.Time      `json:"expiration,omitempty"`
}

// AddKeyReply carries a new service account's credentials.
type AddKeyReply struct {
	Credentials KeyCredentials `json:"credentials"`
}

// KeyCredentials is a key pair.
type KeyCredentials struct {
	AccessKey  string     `json:"accessKey"`
	SecretKey  string     `json:"secretKey"`
	Expiration *time.Time `json:"expiration,omitempty"`
}

// UpdateKeyRequest edits a service account. MinIO drops the key's policy when NewPolicy is absent,
// and RustFS disables the key when NewStatus is empty but present.
type UpdateKeyRequest struct {
	NewPolicy      json.RawMessage `json:"newPolicy,omitempty"`
	NewSecretKey   string          `json:"newSecretKey,omitempty"`
	NewStatus      KeyStatus       `json:"newStatus,omitempty"`
	NewName        *string         `json:"newName,omitempty"`
	NewDescription *string         `json:"newDescription,omitempty"`
	NewExpiration  *time.Time      `json:"newExpiration,omitempty"`
}

// KeyInfo describes a service account or session, alone or in a list.
type KeyInfo struct {
	// AccessKey is absent from the real servers' single-key replies.
	AccessKey     string    `json:"accessKey,omitempty"`
	ParentUser    string    `json:"parentUser"`
	AccountStatus KeyStatus `json:"accountStatus"`
	ImpliedPolicy bool      `json:"impliedPolicy"`
	// Policy is JSON in a string, and the parent's merged policy when implied. The real servers' lists leave it out.
	Policy      string     `json:"policy,omitempty"`
	Name        string     `json:"name,omitempty"`
	Description string     `json:"description,omitempty"`
	Expiration  *time.Time `json:"expiration,omitempty"`
	// UserType and UserProvider come from GetAccessKey only.
	UserType     string `json:"userType,omitempty"`
	UserProvider string `json:"userProvider,omitempty"`
}

// KeyList holds one user's service accounts.
type KeyList struct {
	Accounts []KeyInfo `json:"accounts"`
}

// UserKeys is one user's part of a bulk listing. The real servers blank each entry's parent, status and impliedPolicy.
type UserKeys struct {
	ServiceAccounts []KeyInfo `json:"serviceAccounts"`
	Sessions        []KeyInfo `json:"stsKeys"`
}

// KeyStatus is how the wire spells a key's status.
type KeyStatus string

// The spellings that servers send.
const (
	KeyOn  KeyStatus = "on"
	KeyOff KeyStatus = "off"
)

// KeyStatusOf spells a status for the wire.
func KeyStatusOf(status iam.Status) KeyStatus {
	if status == iam.Enabled {
		return KeyOn
	}
	return KeyOff
}

// Status reads the wire's spelling. What it does not know counts as disabled.
func (s KeyStatus) Status() iam.Status {
	if s == KeyOn || string(s) == string(iam.Enabled) {
		return iam.Enabled
	}
	return iam.Disabled
}

// Never is how MinIO spells "no expiry". RustFS would store it as a real expiry, and so kill the key.
func Never() time.Time { return time.Unix(0, 0).UTC() }

// Expiry reads an expiration from the wire, where absent, 1970 and year 1 all mean never.
func Expiry(expiration *time.Time) *time.Time {
	if expiration == nil || expiration.Unix() <= 0 {
		return nil
	}
	return new(expiration.UTC().Truncate(time.Second))
}

// BuriedSessionParent owns the dead keys that stand in for revoked sessions on a MinIO that cannot revoke them.
// No user can have this name.
const BuriedSessionParent = "revoked=session"
