package berth

import (
	"bytes"
	"encoding/json"
	"errors"
)

// decodeConfig reads guestConfig, which is JSON, plain text or absent. The plugin's type decides which it takes.
func decodeConfig(text []byte, config any) error {
	if plain, takesText := config.(*string); takesText {
		*plain = string(text)
		return nil
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	if !json.Valid(text) {
		return errors.New("it is not JSON; write it as a mapping")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(config)
}
