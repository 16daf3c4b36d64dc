//! Profiles: what opens gives sound forecasts, can be saved, and opens again the same.
#![no_main]

use flopcast_fit::calibrate::Profile;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(profile) = Profile::from_json(text) {
        flopcast_fuzz::check_profile(&profile);
        assert_eq!(Profile::from_json(&profile.to_json()), Ok(profile));
    }
});
