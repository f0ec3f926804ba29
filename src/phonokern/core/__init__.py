"""What every layer needs: errors, progress, parallel work, compilation, safe output."""
