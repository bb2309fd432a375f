"""Times Onefold side by side with other engines. Private: `onefold bench --against` is the way in."""
